#include "host/values/literal.h"

#include <xxhash.h>

#include <Eigen/Core>
#include <charconv>
#include <cstring>

#include "absl/strings/escaping.h"
#include "host/values/tensor_proto.h"

namespace grapnel::host {
namespace {

// Calls `use` with a zero of the C++ type in which elements of `dtype` are written, or one half of
// a complex element is.
template <typename Use>
void WithScalarType(DType dtype, Use use) {
  switch (dtype) {
    case GRAPNEL_DT_FLOAT:
    case GRAPNEL_DT_COMPLEX64:
      return use(float{});
    case GRAPNEL_DT_DOUBLE:
    case GRAPNEL_DT_COMPLEX128:
      return use(double{});
    case GRAPNEL_DT_HALF:
      return use(Eigen::half(0));
    case GRAPNEL_DT_BFLOAT16:
      return use(Eigen::bfloat16(0));
    case GRAPNEL_DT_INT8:
    case GRAPNEL_DT_QINT8:
      return use(int8_t{});
    case GRAPNEL_DT_INT16:
    case GRAPNEL_DT_QINT16:
      return use(int16_t{});
    case GRAPNEL_DT_INT32:
    case GRAPNEL_DT_QINT32:
      return use(int32_t{});
    case GRAPNEL_DT_INT64:
      return use(int64_t{});
    case GRAPNEL_DT_UINT16:
    case GRAPNEL_DT_QUINT16:
      return use(uint16_t{});
    case GRAPNEL_DT_UINT32:
      return use(uint32_t{});
    case GRAPNEL_DT_UINT64:
      return use(uint64_t{});
    default:
      return use(uint8_t{});
  }
}

template <typename T>
using Printed = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

template <typename T>
std::optional<T> ParseNumber(std::string_view word) {
  T value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return value;
}

template <typename T>
std::string FormatNumber(T value) {
  char buffer[32];
  std::string text(buffer, std::to_chars(buffer, std::end(buffer), value).ptr);
  if (std::is_floating_point_v<T> && text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

PartialShape ParseShape(Scanner& in) {
  in.Expect("<");
  if (in.Accept("*>")) return std::nullopt;
  Dims dims;
  in.List(">", [&] {
    const std::optional<int64_t> size = in.Accept("?") ? -1 : ParseNumber<int64_t>(in.Word());
    if (!size) in.Fail("expected a size");
    dims.push_back(size.value_or(0));
  });
  return dims;
}

// Gathers the items of one value, which must be of one kind.
class ItemParser {
 public:
  ItemParser(Scanner& in, bool as_float) : in_(in), as_float_(as_float) {}

  void Parse() {
    if (in_.Peek() == '"') return Add(GRAPNEL_ATTR_STRING, strings_, in_.String());
    if (in_.Accept("@")) return Add(GRAPNEL_ATTR_FUNCTION, strings_, in_.Name());
    if (in_.Peek() == '<') return Add(GRAPNEL_ATTR_SHAPE, shapes_, ParseShape(in_));
    const std::string_view word = in_.Word();
    if (word == "true" || word == "false") return Add(GRAPNEL_ATTR_BOOL, numbers_, word == "true");
    if (const std::optional<DType> type = DTypeNamed(word)) {
      if (in_.Peek() != '<') return Add(GRAPNEL_ATTR_TYPE, numbers_, *type);
      const Dims dims = ParseShape(in_).value_or(Dims{-1});
      in_.Expect("[");
      return Add(GRAPNEL_ATTR_TENSOR, tensors_, ParseElements(in_, *type, dims));
    }
    if (const auto whole = ParseNumber<int64_t>(word); whole && !as_float_) {
      return Add(GRAPNEL_ATTR_INT, numbers_, *whole);
    }
    if (const auto real = ParseNumber<float>(word)) return Add(GRAPNEL_ATTR_FLOAT, floats_, *real);
    in_.Fail(Concat(Quoted(word), " is no value"));
  }

  AttrPtr Finish(bool is_list) const {
    const auto make = [&](const auto& items, auto view) {
      std::vector<decltype(view(items[0]))> views;
      views.reserve(items.size());
      for (const auto& item : items) views.push_back(view(item));
      return AttrValue::FromItems(kind_, is_list, static_cast<const void*>(views.data()),
                                  views.size());
    };
    if (!strings_.empty()) return make(strings_, ToC);
    if (!floats_.empty()) return make(floats_, [](double value) { return value; });
    if (!tensors_.empty()) {
      return make(tensors_, [](const TensorPtr& t) -> const grapnel_tensor* { return t.get(); });
    }
    if (!shapes_.empty()) {
      return make(shapes_, [](const PartialShape& s) {
        return s ? grapnel_shape{s->data(), static_cast<int32_t>(s->size())}
                 : grapnel_shape{{}, -1};
      });
    }
    return make(numbers_, [](int64_t value) { return value; });
  }

 private:
  template <typename List, typename Item>
  void Add(int32_t kind, List& list, Item item) {
    if (kind_ != GRAPNEL_ATTR_OTHER && kind_ != kind) in_.Fail("a list mixes kinds of values");
    kind_ = kind;
    list.push_back(std::move(item));
  }

  Scanner& in_;
  bool as_float_;
  int32_t kind_ = GRAPNEL_ATTR_OTHER;
  std::vector<int64_t> numbers_;
  std::vector<double> floats_;
  std::vector<std::string> strings_;
  std::vector<PartialShape> shapes_;
  std::vector<TensorPtr> tensors_;
};

// A string value may be any bytes, and a listing must stay text.
std::string FormatString(std::string_view bytes) {
  return Concat("\"", absl::CEscape(ToAbsl(bytes)), "\"");
}

std::string FormatElement(const Tensor& tensor, int64_t index) {
  std::string_view bytes = tensor.element(index);
  if (tensor.dtype == GRAPNEL_DT_STRING) return FormatString(bytes);
  if (tensor.dtype == GRAPNEL_DT_BOOL) return bytes[0] != 0 ? "true" : "false";
  std::string text;
  WithScalarType(tensor.dtype, [&]<typename T>(T value) {
    for (; !bytes.empty(); bytes.remove_prefix(sizeof(T))) {
      std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof(T));
      text += Concat(text.empty() ? "" : ", ", FormatNumber(static_cast<Printed<T>>(value)));
    }
  });
  return text;
}

std::string FormatTensor(const Tensor& tensor) {
  constexpr int64_t kMostShown = 64;
  constexpr int64_t kShownOfLong = 4;
  // Trailing repeats are dropped, so that equal tensors are spelt alike however they are held.
  int64_t count = tensor.stored;
  while (count > 1 && tensor.element(count - 2) == tensor.element(count - 1)) --count;
  if (tensor.elements <= 8) count = tensor.elements;
  std::string text = Concat(DTypeName(tensor.dtype),
                            FormatShape({tensor.dims, static_cast<int32_t>(tensor.rank)}), "[");
  for (int64_t i = 0; i < (count > kMostShown ? kShownOfLong : count); ++i) {
    text += Concat(i == 0 ? "" : ", ", FormatElement(tensor, i));
  }
  if (count <= kMostShown) return text + "]";
  uint64_t hash = 0;
  if (tensor.dtype != GRAPNEL_DT_STRING)
    hash = XXH3_64bits(tensor.data, count * tensor.element_size());
  for (int64_t i = 0; tensor.dtype == GRAPNEL_DT_STRING && i < count; ++i) {
    hash = XXH3_64bits_withSeed(tensor.element(i).data(), tensor.element(i).size(), hash);
  }
  return Concat(text, ", ...", absl::Hex(hash, absl::kZeroPad16), "]");
}

std::string FormatItem(const AttrValue& value, size_t index) {
  switch (value.kind) {
    case GRAPNEL_ATTR_INT:
      return FormatNumber(value.Items<int64_t>(value.kind)[index]);
    case GRAPNEL_ATTR_BOOL:
      return value.Items<int64_t>(value.kind)[index] != 0 ? "true" : "false";
    case GRAPNEL_ATTR_TYPE:
      return DTypeName(static_cast<DType>(value.Items<int64_t>(value.kind)[index]));
    case GRAPNEL_ATTR_FLOAT:
      return FormatNumber(static_cast<float>(value.Items<double>(value.kind)[index]));
    case GRAPNEL_ATTR_STRING:
      return FormatString(FromC(value.Items<grapnel_string>(value.kind)[index]));
    case GRAPNEL_ATTR_FUNCTION:
      return "@" + FormatName(FromC(value.Items<grapnel_string>(value.kind)[index]));
    case GRAPNEL_ATTR_SHAPE:
      return FormatShape(value.Items<grapnel_shape>(value.kind)[index]);
    default:
      return FormatTensor(
          *static_cast<const Tensor*>(value.Items<const grapnel_tensor*>(value.kind)[index]));
  }
}

}  // namespace

TensorPtr ParseElements(Scanner& in, DType dtype, std::span<const int64_t> dims) {
  std::vector<std::string> strings;
  std::string bytes;
  in.List("]", [&] {
    if (dtype == GRAPNEL_DT_STRING) return strings.push_back(in.String());
    std::string_view word = in.Word();
    if (dtype == GRAPNEL_DT_BOOL) word = word == "true" ? "1" : word == "false" ? "0" : word;
    WithScalarType(dtype, [&]<typename T>(T value) {
      const auto number = ParseNumber<Printed<T>>(word);
      if (!number || (dtype == GRAPNEL_DT_BOOL && *number > 1)) {
        return in.Fail(Concat(Quoted(word), " is no ", DTypeName(dtype)));
      }
      value = static_cast<T>(*number);
      bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
    });
  });
  const size_t given =
      strings.size() + bytes.size() / std::max<size_t>(1, grapnel_dtype_size(dtype));
  TensorPtr tensor = dtype == GRAPNEL_DT_STRING ? Tensor::FromStrings(dims, std::move(strings))
                                                : Tensor::FromBytes(dtype, dims, bytes);
  if (!tensor || std::cmp_greater(given, tensor->elements)) {
    in.Fail("the elements do not fit the tensor's type and shape");
  }
  return tensor;
}

AttrPtr ParseLiteral(Scanner& in, bool as_float) {
  ItemParser items(in, as_float);
  const bool is_list = in.Accept("[");
  is_list ? in.List("]", [&] { items.Parse(); }) : items.Parse();
  return in.ok() ? items.Finish(is_list) : nullptr;
}

std::string FormatShape(grapnel_shape shape) {
  if (shape.rank < 0) return "<*>";
  std::string text = "<";
  for (int32_t axis = 0; axis < shape.rank; ++axis) {
    text += Concat(axis == 0 ? "" : ",", shape.dims[axis] < 0 ? "?" : Concat(shape.dims[axis]));
  }
  return text + ">";
}

std::string FormatLiteral(const AttrValue& value) {
  if (value.kind == GRAPNEL_ATTR_OTHER && (!value.is_list || value.encoded.size > 2)) {
    return Concat("...", absl::Hex(XXH3_64bits(value.encoded.data, value.encoded.size)));
  }
  std::string text;
  for (size_t i = 0; i < value.count; ++i) text += Concat(i == 0 ? "" : ", ", FormatItem(value, i));
  return value.is_list ? Concat("[", text, "]") : text;
}

}  // namespace grapnel::host
