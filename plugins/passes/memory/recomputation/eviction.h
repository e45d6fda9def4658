// Choosing what to free early and compute again.
#ifndef GRAPNEL_PLUGINS_RECOMPUTATION_EVICTION_H_
#define GRAPNEL_PLUGINS_RECOMPUTATION_EVICTION_H_

#include <optional>

#include <grapnel/sdk/memory/plan.hpp>

namespace grapnel::memory {

/// What does not depend on the budget about computing the buffers of a Dataflow again.
struct Prospects {
  struct Prospect {
    /// The last step before which it can be computed again, or kNone.
    Id deadline = kNone;
    /// The last step at which computing something else again may want it.
    Id wanted_until = kNone;
    /// The use after which `_recompute_hint` has it freed, or kNone.
    Id hinted_after = kNone;
  };

  explicit Prospects(const Dataflow& flow);

  const Dataflow& flow;
  std::vector<Prospect> of_buffer;
};

/// The quickest plan found that stays within `budgets` and adds at most `max_seconds`.
std::optional<Plan> PlanEvictions(const Prospects& prospects, const DeviceBytes& budgets,
                                  double max_seconds);

}  // namespace grapnel::memory

#endif  // GRAPNEL_PLUGINS_RECOMPUTATION_EVICTION_H_
