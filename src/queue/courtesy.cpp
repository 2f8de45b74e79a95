#include "queue/courtesy.h"

#include "platform/compat.h"
#include "queue/places.h"
#include "sessions/registry.h"

#include <sched.h>

namespace pool_manager {
namespace {

constexpr Duration kInterval = std::chrono::microseconds(500);
constexpr int kLongestStride = 1024;

// The clock is read only every `stride` rows, which is kept at a few times an interval.
int stride = 1;
int rows_left = 1;
Time looked_at;
Time offered_at;

bool is_wanted() {
  const int line = me.activity != nullptr ? queues.seat(me.slot).place.load() : core::kNone;
  return line != core::kNone && queues.line(line).heavy && queues.line(line).waiting > 0;
}

void look_at_clock() {
  const Time now = current_time();
  const bool soon = now - std::exchange(looked_at, now) < kInterval / 8;
  rows_left = stride = std::clamp(soon ? stride * 2 : stride / 2, 1, kLongestStride);
  if (std::chrono::abs(now - offered_at) < kInterval) return;
  if (InterruptHoldoffCount == 0 && is_wanted()) sched_yield();
  looked_at = offered_at = current_time();
}

TupleTableSlot* next_row(PlanState* node) {
  if (--rows_left == 0) look_at_clock();
  return node->ExecProcNodeReal(node);
}

Datum filter_row(ExprState* wrapper, ExprContext* context, bool* is_null) {
  if (--rows_left == 0) look_at_clock();
  auto* filter = static_cast<ExprState*>(wrapper->evalfunc_private);
  return filter->evalfunc(filter, context, is_null);
}

// Every row starts at a leaf of the plan. A filtered scan may read many before it returns one.
bool count_rows(PlanState* node, void* /*context*/) {
  if (IsA(node, SeqScanState) && node->qual != nullptr) {
    if (node->qual->evalfunc == filter_row) return false;
    ExprState& wrapper = allocate<ExprState>(1, node->state->es_query_cxt)[0];
    wrapper = *node->qual;
    wrapper.evalfunc = filter_row;
    wrapper.evalfunc_private = std::exchange(node->qual, &wrapper);
  } else if (node->instrument == nullptr &&
             (outerPlanState(node) == nullptr || IsA(node, BitmapHeapScanState))) {
    node->ExecProcNode = next_row;
  }
  return compat::walk_children(node, count_rows);
}

}  // namespace

void make_courteous(QueryDesc* query) {
  if (is_wanted()) count_rows(query->planstate, nullptr);
}

}  // namespace pool_manager
