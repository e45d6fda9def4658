#include "host/formats/tensor_slice.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "host/values/status.h"
#include "host/values/wire.h"
#include "proto/records.pb.h"

namespace grapnel::host {
namespace {

struct Extent {
  int64_t start = 0;
  // -1 for the whole axis.
  int64_t length = -1;
};

std::vector<Extent> DecodeExtents(std::string_view proto) {
  using Proto = tensorflow::TensorSliceProto;
  std::vector<Extent> extents;
  for (WireReader in(proto); in.Next();) {
    if (!in.IsBytes(Proto::kExtentFieldNumber)) continue;
    Extent& extent = extents.emplace_back();
    for (WireReader field(in.bytes()); field.Next();) {
      const auto number = static_cast<int64_t>(field.varint());
      if (field.IsVarint(Proto::Extent::kStartFieldNumber)) extent.start = number;
      if (field.IsVarint(Proto::Extent::kLengthFieldNumber)) extent.length = number;
    }
  }
  return extents;
}

std::optional<TensorSlice> SliceWithin(std::span<const Extent> extents, const Dims& shape) {
  if (extents.size() != shape.size() || !ElementCount(shape)) return std::nullopt;
  TensorSlice slice;
  for (size_t axis = 0; const auto& [start, length] : extents) {
    const int64_t whole = shape[axis++];
    const int64_t size = length == -1 ? whole : length;
    if (start < 0 || size < 0 || start > whole - size) return std::nullopt;
    slice.starts.push_back(start);
    slice.sizes.push_back(size);
  }
  return slice;
}

// Keys sort as their numbers do. So a number is big-endian, and opens with as many set bits as it
// has bytes; all are inverted for a negative one.
void AppendOrdered(int64_t number, std::string& key) {
  const auto magnitude = static_cast<uint64_t>(number < 0 ? ~number : number);
  const auto bytes = static_cast<int>(std::bit_width(magnitude) / 7 + 1);
  for (int byte = 0; byte < bytes; ++byte) {
    const int marks = std::clamp(bytes - 8 * byte, 0, 8);
    key += static_cast<char>((number >> std::min(8 * (bytes - 1 - byte), 63)) ^ (0xFF00 >> marks));
  }
}

// The offset in `box` of the element at `index` in the whole.
int64_t OffsetIn(const TensorSlice& box, const Dims& index) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis)
    offset = offset * box.sizes[axis] + index[axis] - box.starts[axis];
  return offset;
}

// Calls `copy(from, to, count)` for each row that the two have in common.
template <typename CopyRow>
void ForEachSharedRow(const TensorSlice& source, const TensorSlice& target, CopyRow copy) {
  const std::optional<TensorSlice> shared = source.Overlap(target);
  if (!shared) return;
  const int64_t row = shared->sizes.empty() ? 1 : shared->sizes.back();
  Dims index = shared->starts;
  for (int64_t left = shared->elements(); left > 0; left -= row) {
    copy(OffsetIn(source, index), OffsetIn(target, index), row);
    for (auto axis = std::ssize(index) - 2; axis >= 0; --axis) {
      if (++index[axis] < shared->starts[axis] + shared->sizes[axis]) break;
      index[axis] = shared->starts[axis];
    }
  }
}

}  // namespace

TensorSlice TensorSlice::Whole(std::span<const int64_t> shape) {
  return {Dims(shape.size(), 0), Dims(shape.begin(), shape.end())};
}

std::optional<TensorSlice> TensorSlice::Decode(std::string_view proto, const Dims& shape) {
  return SliceWithin(DecodeExtents(proto), shape);
}

std::optional<TensorSlice> TensorSlice::Parse(std::string_view text, const Dims& shape) {
  if (text.empty()) return SliceWithin(std::vector<Extent>(shape.size()), shape);
  const std::vector<absl::string_view> words = absl::StrSplit(ToAbsl(text), ' ');
  if (words.size() != shape.size() + 1) return std::nullopt;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (words[axis] != Concat(shape[axis])) return std::nullopt;
  }
  std::vector<Extent> extents;
  for (const absl::string_view word : absl::StrSplit(words.back(), ':', absl::SkipEmpty())) {
    const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(word, ',');
    Extent& extent = extents.emplace_back();
    if (word != "-" && !(absl::SimpleAtoi(parts.first, &extent.start) &&
                         absl::SimpleAtoi(parts.second, &extent.length))) {
      return std::nullopt;
    }
  }
  return SliceWithin(extents, shape);
}

std::optional<TensorSlice> TensorSlice::Overlap(const TensorSlice& other) const {
  TensorSlice shared;
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    const int64_t start = std::max(starts[axis], other.starts[axis]);
    const int64_t end =
        std::min(starts[axis] + sizes[axis], other.starts[axis] + other.sizes[axis]);
    if (end <= start) return std::nullopt;
    shared.starts.push_back(start);
    shared.sizes.push_back(end - start);
  }
  return shared;
}

std::string SliceKey(std::string_view name, std::string_view proto) {
  using namespace std::string_literals;
  const std::vector<Extent> extents = DecodeExtents(proto);
  // A zero, the name with its end marked, and the rank after the number of its bytes.
  std::string key =
      Concat("\0"s, absl::StrReplaceAll(ToAbsl(name), {{"\0"s, "\0\xFF"s}, {"\xFF"s, "\xFF\0"s}}),
             "\0\1"s);
  key += extents.empty() ? "\0"s : "\1"s + static_cast<char>(extents.size());
  for (const auto& [start, length] : extents) {
    AppendOrdered(start, key);
    AppendOrdered(length, key);
  }
  return key;
}

TensorPtr Assemble(DType type, const TensorSlice& wanted, std::span<const TensorPiece> pieces) {
  if (!pieces.empty() && pieces.back().slice == wanted) return pieces.back().value;
  if (type == GRAPNEL_DT_STRING) {
    std::vector<std::string> strings(wanted.elements());
    for (const TensorPiece& piece : pieces) {
      ForEachSharedRow(piece.slice, wanted, [&](int64_t from, int64_t to, int64_t count) {
        for (int64_t i = 0; i < count; ++i) strings[to + i] = piece.value->element(from + i);
      });
    }
    return Tensor::FromStrings(wanted.sizes, std::move(strings));
  }
  TensorPtr result = Tensor::Allocate(type, wanted.sizes, -1);
  if (!result) return nullptr;
  const size_t width = result->element_size();
  for (const TensorPiece& piece : pieces) {
    ForEachSharedRow(piece.slice, wanted, [&](int64_t from, int64_t to, int64_t count) {
      std::memcpy(static_cast<char*>(result->writable_data()) + to * width,
                  piece.value->stored_bytes().data() + from * width, count * width);
    });
  }
  return result;
}

}  // namespace grapnel::host
