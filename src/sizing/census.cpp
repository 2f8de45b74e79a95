#include "sizing/census.h"

extern "C" {
#include "storage/lock.h"
#include "utils/wait_event.h"
}

namespace pool_manager {
namespace {

Doing state_of(const core::Reading& reading) {
  if (reading.state == core::State::Idle) return Doing::idle;
  return reading.state == core::State::Active ? Doing::active : Doing::idle_in_transaction;
}

// Counts the locks at the heads of wait chains. A row's waiters queue on its holder's transaction,
// or on the tuple behind another waiter. This reads without the lock manager's locks: its memory
// stays mapped, and a stale answer spoils one sample.
void count_contended_locks(std::span<const Session> sessions, std::span<const Session*> waiters,
                           std::span<Census> pools) {
  // Of the transactions that neither wait nor have ended.
  const auto xids = allocate<TransactionId>(sessions.size());
  std::ranges::transform(sessions, xids.begin(), [](const Session& session) {
    const bool running =
        session.reading.state != core::State::Idle && session.reading.wait != core::Wait::Lock;
    return running ? process_of(session.slot).xid : InvalidTransactionId;
  });
  std::ranges::sort(xids);

  const auto heads = allocate<std::pair<int, const LOCK*>>(waiters.size());
  auto end = heads.begin();
  for (const Session* waiter : waiters) {
    const LOCK* lock = static_cast<volatile PGPROC&>(process_of(waiter->slot)).waitLock;
    if (lock == nullptr || lock->tag.locktag_type == LOCKTAG_TUPLE) continue;
    if (lock->tag.locktag_type != LOCKTAG_TRANSACTION ||
        std::ranges::binary_search(xids, lock->tag.locktag_field1)) {
      *end++ = {waiter->pool, lock};
    }
  }
  std::sort(heads.begin(), end);
  std::for_each(heads.begin(), std::unique(heads.begin(), end),
                [&](const auto& head) { pools[head.first].sums[Doing::contended_locks] += 1; });
}

}  // namespace

std::optional<Doing> wait_of(const core::Reading& reading) {
  if (reading.queued_since != kNoTime) return Doing::queued;
  const uint32 event = reading.wait_event;
  switch (event & 0xFF000000U) {
    case PG_WAIT_LOCK:
      return Doing::lock_wait;
    case PG_WAIT_LWLOCK:
      if (&MainLWLockArray[event & 0xFFFFU].lock == WALWriteLock) return std::nullopt;
      return Doing::latch_wait;
    case PG_WAIT_IO:
      if (event == WAIT_EVENT_WAL_SYNC || event == WAIT_EVENT_WAL_WRITE) return std::nullopt;
      return Doing::io_wait;
    case PG_WAIT_CLIENT:  // within a statement: COPY, or a large result
    case PG_WAIT_EXTENSION:
      return Doing::sleep;
    default:
      if (event == WAIT_EVENT_PG_SLEEP || event == WAIT_EVENT_APPEND_READY) return Doing::sleep;
      return std::nullopt;
  }
}

void take_census(std::span<const Session> sessions, std::span<Census> pools) {
  const auto connected = allocate<int>(pools.size());
  const auto waiters = allocate<const Session*>(sessions.size());
  size_t waiting = 0;
  for (const Session& session : sessions) {
    Census& pool = pools[session.pool];
    pool.peak_sessions = std::max<double>(pool.peak_sessions, ++connected[session.pool]);
    pool.sums[Doing::connected] += 1;
    pool.sums[state_of(session.reading)] += 1;
    if (session.reading.state != core::State::Active) continue;
    const auto wait = wait_of(session.reading);
    if (wait) pool.sums[*wait] += 1;
    if (wait == Doing::lock_wait) waiters[waiting++] = &session;
  }
  if (waiting > 0) count_contended_locks(sessions, waiters.first(waiting), pools);
}

}  // namespace pool_manager
