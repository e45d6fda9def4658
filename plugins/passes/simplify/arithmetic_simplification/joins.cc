// Joining and splitting that undo each other, and concatenations that can be shorter.
#include "layout.h"

namespace grapnel::arithmetic {
namespace {

/// The axis of a join or split, counted from the front where the rank of the whole is known.
Dim AxisIn(Node node) {
  const Output whole = node.is("ConcatV2", "Pack") ? node : node.input(node.is("Split") ? 1 : 0);
  const Dim axis = node.is("Pack", "Unpack") ? Dim(node.attr("axis").integer())
                   : node.is("Split")        ? node.input(0).facts().scalar()
                                             : node.input(node.input_count() - 1).facts().scalar();
  const std::optional<size_t> index = AxisOf(axis, whole.facts().rank());
  return index ? Dim(static_cast<int64_t>(*index)) : axis.known() ? axis : Dim();
}

size_t PartCount(Node join) { return join.input_count() - (join.is("ConcatV2") ? 1 : 0); }

std::vector<Output> PartsOf(Node join) {
  std::vector<Output> parts = join.inputs();
  parts.resize(PartCount(join));
  return parts;
}

/// `concat` with other parts.
Output Concatenate(Node concat, std::vector<Output> parts) {
  if (parts.size() == 1) return parts[0];
  const Attr count = Attr::Int(static_cast<int64_t>(parts.size()));
  parts.push_back(concat.input(concat.input_count() - 1));
  return Builder(concat).Copy(concat, parts, {{"N", count}});
}

/// Concat(Split(x)) and Pack(Unpack(x))  ->  x
Rewrite JoinOfSplit(Node node) {
  Node split;
  if (PartCount(node) == 0) return {};
  if (!Match(node.input(0), Op(node.is("Pack") ? "Unpack" : "Split SplitV").As(&split))) return {};
  if (split.output_count() != PartCount(node) || AxisIn(split) != AxisIn(node)) return {};
  return split.outputs() == PartsOf(node) ? split.input(split.is("Split") ? 1 : 0) : Output();
}

/// Split(Concat(a, b)) and Unpack(Pack(a, b))  ->  a, b, where the cuts fall on the seams.
Rewrite SplitOfJoin(Node node) {
  Node join;
  const Output whole = node.input(node.is("Split") ? 1 : 0);
  if (!Match(whole, Op(node.is("Unpack") ? "Pack" : "ConcatV2").As(&join))) return {};
  const Dim axis = AxisIn(node);
  if (node.output_count() != PartCount(join) || axis != AxisIn(join)) return {};
  std::vector<Output> parts = PartsOf(join);
  for (size_t port = 0; port < parts.size() && !node.is("Unpack"); ++port) {
    const Output cut = node.is("Split") ? parts[0] : node.output(port);
    if (parts[port].shape()[axis.value()] != cut.shape()[axis.value()]) return {};
  }
  return parts;
}

Rewrite EmptyParts(Node node) {
  const Dim axis = AxisIn(node);
  if (!axis.known()) return {};
  std::vector<Output> parts = PartsOf(node);
  const size_t removed =
      std::erase_if(parts, [&](Output part) { return part.shape()[axis.value()] == 0; });
  return removed > 0 && !parts.empty() ? Concatenate(node, std::move(parts)) : Output();
}

/// Whether `part` is a concatenation that the one that alone reads it can take in.
bool IsNested(Output part) {
  if (!Match(part, Op("ConcatV2").Sole())) return false;
  const Node outer = part.sole_reader();
  return Match(outer, Op("ConcatV2")) && outer.input(outer.input_count() - 1) != part &&
         outer.device() == part.node().device() && AxisIn(outer) == AxisIn(part.node());
}

/// Concat(Concat(a, b), c)  ->  Concat(a, b, c). A whole tree goes at once, from its root, so that
/// a long chain takes linear time.
Rewrite Nested(Node node) {
  std::vector<Output> todo = PartsOf(node);
  if (IsNested(node) || std::ranges::none_of(todo, IsNested)) return {};
  std::vector<Output> parts;
  while (!todo.empty()) {
    const Output part = todo.back();
    todo.pop_back();
    if (IsNested(part)) {
      const std::vector<Output> inner = PartsOf(part.node());
      todo.insert(todo.end(), inner.begin(), inner.end());
    } else {
      parts.push_back(part);
    }
  }
  std::ranges::reverse(parts);
  return Concatenate(node, std::move(parts));
}

/// Pack(a, b)[1]  ->  b
Rewrite ItemOfPack(Node node) {
  Node pack;
  Ints begin;
  if (!Match(node, Op("StridedSlice", Op("Pack").As(&pack), &begin, kAny, Filled(1)))) return {};
  if (begin.size() != 1 || node.attr("shrink_axis_mask").integer() != 1 || AxisIn(pack) != 0) {
    return {};
  }
  for (const std::string_view mask : {"begin_mask", "ellipsis_mask", "new_axis_mask"}) {
    if (node.attr(mask).integer() != 0) return {};
  }
  const std::optional<size_t> index = AxisOf(begin[0], static_cast<int>(pack.input_count()));
  return index ? pack.input(*index) : Output();
}

constexpr Rule kJoinTable[] = {
    {"ConcatV2 Pack", "joins of splits removed", JoinOfSplit},
    {"Split SplitV Unpack", "splits of joins removed", SplitOfJoin},
    {"ConcatV2", "empty parts removed", EmptyParts},
    {"ConcatV2", "concatenations merged", Nested},
    {"StridedSlice", "items taken from packs", ItemOfPack},
};

}  // namespace

constinit const std::span<const Rule> kJoinRules = kJoinTable;

}  // namespace grapnel::arithmetic
