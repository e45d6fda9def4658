#include "host/loader/session.h"

namespace grapnel::host {
namespace {

// Containers of containers are followed this deep, which also ends a loop that nests them.
constexpr int kMaxNesting = 4;

const grapnel_facts* Of(grapnel_session* s, grapnel_output handle) {
  const NodeRef node = s->ReadOutput(handle);
  const Output tensor = {node.id, handle.port};
  if (node && s->call == nullptr) return s->analysis.ShapesOf(*node.graph).Of(tensor);
  const Inference* shapes = node ? s->call->inference : nullptr;
  if (shapes != nullptr && &shapes->graph() == node.graph) return shapes->Peek(tensor);
  s->Fail("asked for the facts of a tensor outside the graph at hand");
  return s->analysis.facts().unknown();
}

const grapnel_facts* Intern(grapnel_session* s, const grapnel_facts* given) {
  const auto raw = ReadSized(given, {.rank = -1, .value_count = -1, .length = GRAPNEL_DIM_UNKNOWN});
  FactsPool& pool = s->analysis.facts();
  if (!raw) {
    s->Fail("described facts wrongly");
    return pool.unknown();
  }
  FactsData data = {.is_empty = raw->is_unwritten != 0, .held_count = raw->length};
  data.has_rank = raw->rank >= 0 && std::cmp_less_equal(raw->rank, kMaxRank);
  for (const grapnel_dim size : s->List(raw->dims, data.has_rank ? raw->rank : 0)) {
    data.sizes.push_back(IsKnown(size) && size < 0 ? GRAPNEL_DIM_UNKNOWN : size);
  }
  data.has_values = data.has_rank && raw->value_count <= GRAPNEL_MAX_FOLLOWED_VALUES &&
                    raw->value_count >= 0 && ElementCount(data.sizes) == raw->value_count;
  const auto values = s->List(raw->values, data.has_values ? raw->value_count : 0);
  data.items.assign(values.begin(), values.end());
  if (raw->element != nullptr) data.held = s->Own<Facts>(raw->element, "facts");
  int nesting = 0;
  for (const Facts* inner = data.held; inner != nullptr; inner = inner->held) ++nesting;
  if (nesting > kMaxNesting) data.held = nullptr;
  return pool.Intern(data);
}

const grapnel_facts* Join(grapnel_session* s, const grapnel_facts* raw_a,
                          const grapnel_facts* raw_b) {
  const auto* a = s->Own<Facts>(raw_a, "facts");
  const auto* b = s->Own<Facts>(raw_b, "facts");
  return a != nullptr && b != nullptr ? s->analysis.facts().Join(a, b)
                                      : s->analysis.facts().unknown();
}

}  // namespace

const grapnel_facts_api kFactsApi = {sizeof(grapnel_facts_api), Of, Intern, Join};

}  // namespace grapnel::host
