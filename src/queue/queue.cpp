#include "queue/queue.h"

#include "queue/gate.h"
#include "queue/places.h"
#include "queue/supervisor.h"

namespace pool_manager {

void install_queue() {
  install_places();
  install_gate();
  install_queue_supervisor();
}

}  // namespace pool_manager
