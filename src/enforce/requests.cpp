#include "enforce/requests.h"

#include "platform/background_worker.h"
#include "platform/chain.h"
#include "sessions/login.h"
#include "sessions/registry.h"
#include "sessions/snapshot.h"
#include "sessions/tracking.h"

extern "C" {
#include "access/xact.h"
}

namespace pool_manager {
namespace {

using core::Action;
using core::Setting;
using core::Wait;

// Senders hold the exclusive registry lock. `request` is theirs while sent == answered, and the
// backend's otherwise.
struct Mailbox {
  Request request;
  Published<uint64_t> sent;
  Published<uint64_t> answered;
  Published<uint64_t> acted;
};
Mailbox* mailboxes = nullptr;

SignalHandler next_signal_handler = nullptr;

bool is_running_statement() {
  return is_working() && (IsTransactionState() || IsAbortedTransactionBlockState());
}

bool still_applies(const Request& request) {
  if (is_committing()) return false;
  const Sentence& sentence = request.sentence;
  const Wait wait = classify_wait(MyProc->wait_event_info);
  if (!sentence.rule || sentence.rule == Setting::TransactionTimeout) {
    const bool working = me.activity->state.get() != core::State::Idle || is_working();
    if (request.serial != core::Reading::make_token(me.activity->transaction.get(), working)) {
      return false;
    }
    if (sentence.action == Action::Cancel)
      return is_running_statement() && wait != Wait::ClientRead;
    return IsTransactionState() || IsAbortedTransactionBlockState() ||
           (!sentence.rule && core::is_client_wait(wait));
  }
  if (request.serial != me.activity->step.get()) return false;
  switch (*sentence.rule) {
    case Setting::LockTimeout:
      return wait == Wait::Lock;
    case Setting::StatementTimeout:
      // A cancel that is still pending will do its job, unless the client holds the backend up.
      return is_running_statement() && (QueryCancelPending == 0 || core::is_client_wait(wait));
    default:
      return core::is_client_wait(wait);
  }
}

void handle_signal(int signal) {
  const int saved_errno = errno;
  if (me.activity != nullptr) {
    Mailbox& mailbox = mailboxes[me.slot];
    const uint64_t number = mailbox.sent.get();
    if (number != mailbox.answered.get()) {
      if (still_applies(mailbox.request)) {
        carry_out(mailbox.request.sentence);
        mailbox.acted.set(number);
      }
      mailbox.answered.set(number);
    }
  }
  errno = saved_errno;
  next_signal_handler(signal);
}

void listen_for_requests() {
  chain_signal(SIGUSR1, handle_signal, next_signal_handler);
  // Whatever is there was meant for the slot's last session.
  mailboxes[me.slot].answered.set(mailboxes[me.slot].sent.get());
}

// Returns the request's number, or 0.
uint64_t post(int slot, int pid, const Request& request) {
  Mailbox& mailbox = mailboxes[slot];
  uint64_t number = 0;
  with_lock(registry_lock, LW_EXCLUSIVE, [&] {
    if (activities[slot].pid != pid || mailbox.sent.get() != mailbox.answered.get()) return;
    mailbox.request = request;
    mailbox.sent.add(1);
    number = mailbox.sent.get();
  });
  // To any other process that may have this pid by now, the signal is a harmless wake-up.
  if (number != 0) kill(pid, SIGUSR1);
  return number;
}

}  // namespace

void install_requests() {
  request_shared<mailboxes>("pool_manager requests", MaxConnections);
  on_login.add(listen_for_requests);
}

void send_request(int slot, int pid, const Request& request) { post(slot, pid, request); }

bool send_request_and_wait(int slot, int pid, const Request& request) {
  const Mailbox& mailbox = mailboxes[slot];
  const Time deadline = current_time() + std::chrono::seconds(1);
  uint64_t number = 0;
  while (current_time() < deadline) {
    if (number == 0) number = post(slot, pid, request);
    if (number != 0 && mailbox.answered.get() >= number) return mailbox.acted.get() == number;
    if (activities[slot].pid != pid) break;
    wait_for_latch(std::chrono::milliseconds(1));
  }
  return number != 0 && mailbox.acted.get() == number;
}

}  // namespace pool_manager
