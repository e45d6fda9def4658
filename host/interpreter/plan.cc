#include "host/interpreter/plan.h"

#include <algorithm>
#include <map>

#include "host/interpreter/value.h"

namespace grapnel::host {
namespace {

// Running a frame takes a frame of the stack.
constexpr int kMaxLoopDepth = 64;

class Planner {
 public:
  Planner(const Graph& graph, const Request& request) : graph_(graph), request_(request) {
    plan_.graph = &graph;
    plan_.feed_count = request.feeds.size();
    for (const Output feed : request.feeds) fed_[{feed.node, feed.port}] = plan_.slot_count++;
    writer_.assign(plan_.slot_count, kNone);
  }

  absl::StatusOr<Plan> Make() && {
    for (const Output fetch : request_.fetches) Collect(fetch);
    for (const NodeId target : request_.targets) Collect({target, kControlPort});
    while (!back_edges_.empty()) {
      has_loops_ = true;
      const Output edge = back_edges_.back();
      back_edges_.pop_back();
      Collect(edge);
    }
    RETURN_IF_ERROR(Connect());
    RETURN_IF_ERROR(AssignFrames());
    RETURN_IF_ERROR(Schedule());
    FindLastReads();
    return std::move(plan_);
  }

 private:
  using Slot = Plan::Slot;
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Loop {
    uint32_t parent = 0;
    int depth = 0;
  };

  // As in TensorFlow, waiting for a fed Placeholder is waiting for nothing.
  bool IsMet(Output edge) const {
    if (edge.port != kControlPort) return fed_.contains({edge.node, edge.port});
    if (request_.within != nullptr && !request_.within->contains(edge.node)) return true;
    const Role role = graph_[edge.node].role();
    return (role == Role::kPlaceholder || role == Role::kArg) && fed_.contains({edge.node, 0});
  }

  // Adds the steps that `root` needs, each after its inputs.
  void Collect(Output root) {
    std::vector<Use> stack;
    const auto enter = [&](Output edge) {
      if (!IsMet(edge) && step_of_.try_emplace(edge.node, kNone).second)
        stack.push_back({edge.node, 0});
    };
    for (enter(root); !stack.empty();) {
      const NodeId id = stack.back().reader;
      const Node& node = graph_[id];
      if (stack.back().slot < node.edges.size()) {
        const Output edge = node.edges[stack.back().slot++];
        graph_.IsBackEdge(node, edge) ? back_edges_.push_back(edge) : enter(edge);
        continue;
      }
      stack.pop_back();
      step_of_[id] = plan_.steps.size();
      plan_.steps.push_back({.node = id, .outputs = plan_.slot_count, .width = WidthOf(node)});
      plan_.slot_count += WidthOf(node);
      writer_.resize(plan_.slot_count, step_of_[id]);
    }
  }

  // An opaque node has the outputs that are read. NextIteration holds its value for the next turn
  // in a second slot.
  static uint32_t WidthOf(const Node& node) {
    if (node.role() == Role::kNextIteration) return 2;
    return node.is_opaque() ? std::max<size_t>(node.use_counts.size(), 1) : node.output_count();
  }

  absl::StatusOr<Slot> SlotOf(Output tensor) const {
    if (const auto fed = fed_.find({tensor.node, tensor.port}); fed != fed_.end())
      return fed->second;
    if (tensor.port < 0 || std::cmp_greater_equal(tensor.port, WidthOf(graph_[tensor.node])))
      return Unsupported(Describe(graph_, tensor.node), " has no known output ", tensor.port);
    return plan_.steps[step_of_.at(tensor.node)].outputs + tensor.port;
  }

  absl::Status Connect() {
    for (Plan::Step& step : plan_.steps) {
      for (const Output edge : graph_[step.node].inputs()) {
        ASSIGN_OR_RETURN(const Slot slot, SlotOf(edge));
        step.inputs.push_back({slot});
      }
      for (const Output edge : graph_[step.node].controls()) {
        if (!IsMet(edge)) step.controls.push_back(step_of_.at(edge.node));
      }
    }
    for (const Output fetch : request_.fetches) {
      ASSIGN_OR_RETURN(const Slot slot, SlotOf(fetch));
      plan_.fetches.push_back({fetch, slot});
    }
    return absl::OkStatus();
  }

  Role RoleOf(uint32_t step) const { return graph_[plan_.steps[step].node].role(); }

  // Calls `use` with each step that must have run before this one, in the same turn.
  template <typename Use>
  void ForEachPredecessor(uint32_t step, Use use) const {
    for (const Plan::Read read : plan_.steps[step].inputs) {
      const uint32_t writer = writer_[read.slot];
      if (writer == kNone) continue;
      if (RoleOf(step) != Role::kMerge || RoleOf(writer) != Role::kNextIteration) use(writer);
    }
    std::ranges::for_each(plan_.steps[step].controls, use);
  }

  absl::Status AssignFrames() {
    plan_.frames.resize(1);
    home_.resize(plan_.steps.size());
    if (request_.within != nullptr && !has_loops_) return absl::OkStatus();
    std::map<std::pair<uint32_t, std::string_view>, uint32_t> by_name;
    std::vector<uint32_t> output_frame(plan_.steps.size());
    for (uint32_t step = 0; step < plan_.steps.size(); ++step) {
      const NodeId id = plan_.steps[step].node;
      uint32_t frame = kNone;
      bool mixes = false;
      ForEachPredecessor(step, [&](uint32_t source) {
        mixes |= std::exchange(frame, output_frame[source]) != kNone &&
                 output_frame[source] != home_[step];
        home_[step] = frame;
      });
      output_frame[step] = frame = home_[step];
      const Role role = RoleOf(step);
      if (mixes || (frame == 0 && (role == Role::kExit || role == Role::kNextIteration)))
        return Error(Describe(graph_, id), " has inputs from another loop than its own");
      if (role == Role::kNextIteration) plan_.frames[frame].next_iterations.push_back(step);
      if (role == Role::kExit) {
        plan_.frames[frame].exits.push_back(step);
        output_frame[step] = loops_[frame].parent;
      }
      if (role != Role::kEnter) continue;
      const auto [entry, is_new] =
          by_name.try_emplace({frame, graph_[id].attr("frame_name")->string()}, loops_.size());
      if (is_new) {
        if (loops_[frame].depth == kMaxLoopDepth)
          return PastLimit("loops nest deeper than ", kMaxLoopDepth);
        loops_.push_back({frame, loops_[frame].depth + 1});
        plan_.frames.emplace_back();
      }
      output_frame[step] = entry->second;
      if (graph_[id].attr("is_constant")->number() == 0)
        plan_.frames[entry->second].first_only_enters.push_back(step);
    }
    for (const auto [tensor, slot] : plan_.fetches) {
      if (writer_[slot] != kNone && output_frame[writer_[slot]] != 0)
        return Error(Describe(graph_, tensor.node), " lies inside a loop");
    }
    return absl::OkStatus();
  }

  // Items are numbered steps first, then frames.
  uint32_t ItemOfFrame(uint32_t frame) const { return plan_.steps.size() + frame; }

  // Sorts the steps of each frame together with its inner frames, which run whole.
  absl::Status Schedule() {
    const uint32_t step_count = plan_.steps.size();
    std::vector<absl::InlinedVector<uint32_t, 2>> needs(ItemOfFrame(plan_.frames.size()));
    for (uint32_t step = 0; loops_.size() > 1 && step < step_count; ++step) {
      ForEachPredecessor(step, [&](uint32_t source) {
        if (RoleOf(source) == Role::kEnter) {
          needs[ItemOfFrame(home_[step])].push_back(source);
        } else {
          needs[step].push_back(home_[source] == home_[step] ? source : ItemOfFrame(home_[source]));
        }
      });
    }
    position_.assign(needs.size(), kNone);
    std::vector<bool> is_open(needs.size());
    for (uint32_t root = 0; root < needs.size(); ++root) {
      if (root == ItemOfFrame(0) || position_[root] != kNone) continue;
      for (absl::InlinedVector<uint32_t, 8> stack = {root}; !stack.empty();) {
        const uint32_t item = stack.back();
        is_open[item] = true;
        if (!needs[item].empty()) {
          const uint32_t next = needs[item].back();
          needs[item].pop_back();
          if (position_[next] != kNone) continue;
          if (is_open[next]) return Unsupported("a loop waits for one of its own results");
          stack.push_back(next);
          continue;
        }
        stack.pop_back();
        const bool is_frame = item >= step_count;
        auto& items = plan_.frames[is_frame ? loops_[item - step_count].parent : home_[item]].items;
        position_[item] = items.size();
        items.push_back({is_frame, is_frame ? item - step_count : item});
      }
    }
    return absl::OkStatus();
  }

  void FindLastReads() {
    std::vector<bool> is_read(plan_.slot_count);
    for (const Plan::Fetch& fetch : plan_.fetches) is_read[fetch.slot] = true;
    for (uint32_t frame = plan_.frames.size(); frame-- > 0;) {
      std::vector<Plan::Item>& items = plan_.frames[frame].items;
      for (auto item = items.rbegin(); item != items.rend(); ++item) {
        if (item->is_frame) continue;
        Plan::Step& step = plan_.steps[item->index];
        for (auto read = step.inputs.rbegin(); read != step.inputs.rend(); ++read) {
          if (is_read[read->slot]) continue;
          is_read[read->slot] = true;
          read->is_last = frame == 0 || !IsInvariant(read->slot);
          if (read->is_last || writer_[read->slot] == kNone) continue;
          Plan::Frame& outer = plan_.frames[loops_[frame].parent];
          outer.items[position_[ItemOfFrame(frame)]].releases.push_back(read->slot);
        }
      }
    }
    for (Slot slot = 0; slot < plan_.slot_count; ++slot) {
      const uint32_t writer = writer_[slot];
      if (is_read[slot] || writer == kNone || RoleOf(writer) == Role::kNextIteration) continue;
      plan_.frames[home_[writer]].items[position_[writer]].releases.push_back(slot);
    }
  }

  // Whether every turn of a loop reads the one value in this slot.
  bool IsInvariant(Slot slot) const {
    if (writer_[slot] == kNone) return true;
    const Node& writer = graph_[plan_.steps[writer_[slot]].node];
    return writer.role() == Role::kEnter && writer.attr("is_constant")->number() != 0;
  }

  const Graph& graph_;
  const Request& request_;
  Plan plan_;
  absl::flat_hash_map<std::pair<NodeId, int32_t>, Slot> fed_;
  absl::flat_hash_map<NodeId, uint32_t> step_of_;
  std::vector<Output> back_edges_;
  bool has_loops_ = false;
  // The step that fills each slot.
  std::vector<uint32_t> writer_;
  // The frame that lists each step.
  std::vector<uint32_t> home_;
  std::vector<Loop> loops_ = {{}};
  // Of each item, in its frame.
  std::vector<uint32_t> position_;
};

}  // namespace

absl::StatusOr<Plan> Plan::Make(const Graph& graph, const Request& request) {
  return Planner(graph, request).Make();
}

}  // namespace grapnel::host
