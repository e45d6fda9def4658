#include "regions.h"

#include <algorithm>
#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/kernels.hpp>
#include <map>
#include <numeric>

#include "denormals.h"

namespace grapnel::folding {
namespace {

// A constant of this size takes about as much room as a node or two.
constexpr int64_t kSmallBytes = 256;
// Beyond this many, the readers of one constant share their allowances.
constexpr int64_t kReadersWithFullAllowance = 64;
// A region that does not pay is evaluated in vain in every round. So an inner value may be as large
// as the largest source or as this, and all of them together a few times that. The count starts
// again where large values are reduced to a small one, which is sure to pay.
constexpr int64_t kInnerBytes = 256 << 10;
constexpr int64_t kInnerCopies = 8;
constexpr int64_t kTooLarge = int64_t{1} << 32;

int64_t FileBytes(Tensor tensor) {
  if (tensor.type() != DType::kString) return std::ssize(tensor.stored_bytes());
  int64_t bytes = 0;
  for (int64_t i = 0; i < tensor.stored(); ++i) bytes += std::ssize(tensor.string(i)) + 2;
  return bytes;
}

// Takes constant time, also for strings.
bool IsSmall(Tensor tensor) {
  return tensor.stored() <= kSmallBytes && FileBytes(tensor) <= kSmallBytes;
}

// What the elements that the file leaves out will take in memory.
double RepeatedBytes(Tensor tensor) {
  const auto width =
      static_cast<double>(tensor.type() == DType::kString ? 24 : SizeOf(tensor.type()));
  return static_cast<double>(tensor.elements() - tensor.stored()) * width;
}

bool Reduces(List<Tensor> operands, List<Tensor> values) {
  return values.size() == 1 && IsSmall(values[0]) && !std::ranges::all_of(operands, IsSmall);
}

// Why the values that an evaluator gave may not stand in for those of TensorFlow, or empty.
std::string_view DoubtAbout(Node node, List<Tensor> operands, List<Tensor> values) {
  if (MeetsDenormals(node, operands, values))
    return "it meets denormals, which TensorFlow may or may not flush to zero";
  if (!kernels::IsExact(node) && forms::MustKeepBits(node))
    return "TensorFlow may round it differently, and a quantizer may read the result";
  return {};
}

bool IsNeeded(Output output) { return output.use_count() != 0 || output.is_kept(); }

}  // namespace

std::vector<std::vector<Node>> SplitIntoRegions(const std::vector<Node>& nodes) {
  std::vector<size_t> parents(nodes.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](size_t at) {
    while (parents[at] != at) at = parents[at] = parents[parents[at]];
    return at;
  };
  // For one of `nodes` its own index, and for a large constant that of its first reader.
  std::map<Node, size_t> indices;
  for (size_t index = 0; index < nodes.size(); ++index) {
    indices.emplace(nodes[index], index);
    for (const Output input : nodes[index].inputs()) {
      const Tensor constant = input.constant();
      if (constant && IsSmall(constant)) continue;
      const size_t other = root(indices.emplace(input.node(), index).first->second);
      const size_t own = root(index);
      parents[std::max(own, other)] = std::min(own, other);
    }
  }
  std::vector<std::vector<Node>> regions(nodes.size());
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (nodes[index].alive()) regions[root(index)].push_back(nodes[index]);
  }
  std::erase_if(regions, [](const std::vector<Node>& region) { return region.empty(); });
  return regions;
}

Folder::Member* Folder::Find(Node node) {
  const uint32_t place = places_[node];
  return place != 0 ? &members_[place - 1] : nullptr;
}

// Counts the edges between the members, and weighs the constants that they read.
Folder::Sources Folder::Survey() {
  constants_.clear();
  for (Member& member : members_) member.inner_uses = 0;
  for (const Member& member : members_) {
    for (size_t slot = 0, count = member.node.input_count(); slot < count; ++slot) {
      const Output input = member.node.input(slot);
      if (Member* const source = Find(input.node())) {
        ++source->inner_uses;
      } else if (input.constant()) {
        constants_.push_back(input.node());
      }
    }
  }
  std::ranges::sort(constants_);

  Sources sources;
  int64_t readers = kReadersWithFullAllowance;
  for (auto run = constants_.begin(); run != constants_.end();) {
    const Node constant = *run;
    const auto end = std::upper_bound(run, constants_.end(), constant);
    const auto uses = static_cast<int64_t>(constant.use_count());
    int64_t& bytes = file_bytes_[constant];
    if (bytes == 0) bytes = FileBytes(constant.output().constant());
    sources.largest_bytes = std::max(sources.largest_bytes, bytes);
    if (end - run == uses && !constant.is_kept()) sources.freed_bytes += bytes;
    if (bytes > kSmallBytes) readers = std::max(readers, uses);
    run = end;
  }
  sources.allowance = limits_.max_growth_bytes * kReadersWithFullAllowance / readers;
  return sources;
}

// Leaves as members only the nodes that have values.
void Folder::EvaluateMembers(const Sources& sources) {
  const int64_t inner_bytes = std::max(sources.largest_bytes, kInnerBytes);
  const int64_t outer_bytes = sources.freed_bytes + sources.allowance;
  const int64_t all_bytes = kInnerCopies * std::max(inner_bytes, outer_bytes);
  int64_t spare_bytes = all_bytes;
  for (Member& member : members_) {
    operands_.resize(member.node.input_count());
    for (size_t slot = 0; slot < operands_.size(); ++slot) {
      const Output input = member.node.input(slot);
      const Member* const source = Find(input.node());
      const bool has_value = source != nullptr && !source->values.empty();
      operands_[slot] = has_value ? source->values[input.port()] : input.constant();
    }
    if (!std::ranges::all_of(operands_, [](Tensor value) { return !!value; })) continue;

    const int64_t wanted = std::max(outer_bytes, member.is_read_outside() ? 0 : inner_bytes);
    const int64_t max_bytes = std::min(wanted, std::max(spare_bytes, sources.allowance));
    member.values = Evaluate(member.node, operands_, max_bytes);
    for (const Tensor value : member.values) spare_bytes -= std::ssize(value.stored_bytes());
    if (member.values.empty()) continue;
    if (const auto doubt = DoubtAbout(member.node, operands_, member.values); !doubt.empty()) {
      doubts_[member.node] = doubt;
      member.values.clear();
    }
    if (Reduces(operands_, member.values)) spare_bytes = all_bytes;
  }
  for (const Member& member : members_) places_[member.node] = 0;
  std::erase_if(members_, [](const Member& member) { return member.values.empty(); });
  for (uint32_t place = 0; const Member& member : members_) places_[member.node] = ++place;
}

// What its constants would add to the file.
int64_t Folder::Cost(const Member& member) const {
  int64_t bytes = 0;
  for (size_t port = 0; port < member.values.size(); ++port) {
    if (!IsNeeded(member.node.output(port))) continue;
    // Repeats that a constant already has cost nothing more.
    double repeated = RepeatedBytes(member.values[port]);
    const auto most = static_cast<double>(limits_.max_repeated_bytes);
    if (repeated > most && member.node.input(0).sole_reader()) {
      if (const Tensor source = member.node.input(0).constant()) repeated -= RepeatedBytes(source);
    }
    bytes += repeated > most ? kTooLarge : FileBytes(member.values[port]);
  }
  return bytes;
}

bool Folder::Replace(const Member& member) const {
  std::vector<Output> constants(member.values.size());
  for (size_t port = 0; port < constants.size(); ++port) {
    if (!IsNeeded(member.node.output(port))) continue;
    constants[port] = Builder(member.node).Const(member.values[port]);
  }
  return member.node.graph().ReplaceOutputs(member.node, constants);
}

// Replaces the members that are read from outside: all if that pays, else the small ones.
bool Folder::ReplaceMembers(const Sources& sources) {
  for (const Member& member : members_) places_[member.node] = 0;
  std::erase_if(members_, [](const Member& member) { return !member.is_read_outside(); });
  int64_t growth = -sources.freed_bytes;
  for (const Member& member : members_) growth += Cost(member);

  bool changed = false;
  for (auto member = members_.rbegin(); member != members_.rend(); ++member) {
    if (growth > sources.allowance && Cost(*member) > sources.allowance) continue;
    changed |= Replace(*member);
  }
  return changed;
}

bool Folder::Fold(std::span<const Node> region) {
  members_.clear();
  for (const Node node : region) {
    members_.push_back({node});
    places_[node] = static_cast<uint32_t>(members_.size());
  }
  Sources sources = Survey();
  EvaluateMembers(sources);
  if (members_.size() != region.size()) sources = Survey();
  if (!ReplaceMembers(sources)) return false;
  context_.Count(region.size() == 1 ? "nodes folded" : "regions folded");
  return true;
}

bool Folder::FoldOn(Node node, Tensor stand_in) {
  const Member member = {node, 0, Evaluate(node, {stand_in}, kSmallBytes)};
  if (member.values.empty() || Cost(member) > kSmallBytes || !Replace(member)) return false;
  context_.Count("fills of known shape folded");
  return true;
}

void Folder::Explain(Node node) {
  if (!std::ranges::all_of(node.inputs(), [](Output input) { return !!input.constant(); })) return;
  const auto doubt = doubts_.find(node);
  context_.Remark(node, doubt != doubts_.end()
                            ? doubt->second
                            : "its value is too large to store, or no evaluator vouches for it");
}

}  // namespace grapnel::folding
