// Applying rules until they settle.
#ifndef GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_REPEAT_H_
#define GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_REPEAT_H_

namespace grapnel::flow {

/// Rules settle in a few turns. But a graph can be made so that each turn uncovers work for just
/// one more, which would take time with the square of its size.
inline constexpr int kMaxTurns = 32;

/// Calls `turn` until it changes nothing, or `kMaxTurns` times. Returns whether it ever did.
template <typename Turn>
bool Repeat(Turn turn) {
  int turns = 0;
  while (turns < kMaxTurns && turn()) ++turns;
  return turns > 0;
}

}  // namespace grapnel::flow

#endif  // GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_REPEAT_H_
