#include "host/values/tensor_proto.h"

#include "host/values/wire.h"
#include "proto/graph.pb.h"

namespace grapnel::host {
namespace {

// The repeated field that holds the elements of a type one by one.
struct TypedList {
  uint32_t field;
  bool is_varint;
};

TypedList TypedListOf(DType dtype) {
  switch (dtype) {
    case GRAPNEL_DT_FLOAT:
      return {tensorflow::TensorProto::kFloatValFieldNumber, false};
    case GRAPNEL_DT_DOUBLE:
      return {tensorflow::TensorProto::kDoubleValFieldNumber, false};
    case GRAPNEL_DT_COMPLEX64:
      return {tensorflow::TensorProto::kScomplexValFieldNumber, false};
    case GRAPNEL_DT_INT64:
      return {tensorflow::TensorProto::kInt64ValFieldNumber, true};
    case GRAPNEL_DT_BOOL:
      return {tensorflow::TensorProto::kBoolValFieldNumber, true};
    case GRAPNEL_DT_COMPLEX128:
      return {tensorflow::TensorProto::kDcomplexValFieldNumber, false};
    case GRAPNEL_DT_HALF:
    case GRAPNEL_DT_BFLOAT16:
      return {tensorflow::TensorProto::kHalfValFieldNumber, true};
    case GRAPNEL_DT_UINT32:
      return {tensorflow::TensorProto::kUint32ValFieldNumber, true};
    case GRAPNEL_DT_UINT64:
      return {tensorflow::TensorProto::kUint64ValFieldNumber, true};
    default:
      return {tensorflow::TensorProto::kIntValFieldNumber, true};
  }
}

TensorPtr DecodeTypedList(std::string_view proto, DType dtype, const Dims& dims) {
  const TypedList list = TypedListOf(dtype);
  std::string bytes;
  const auto append = [&](uint64_t value) {
    if (dtype == GRAPNEL_DT_BOOL) value = value != 0;
    bytes.append(reinterpret_cast<const char*>(&value), grapnel_dtype_size(dtype));
  };
  for (WireReader in(proto); in.Next();) {
    if (in.number() != list.field) continue;
    if (!list.is_varint) {
      bytes += in.bytes();
    } else if (!in.ForEachVarint(append)) {
      return nullptr;
    }
  }
  return Tensor::FromBytes(dtype, dims, bytes);
}

// As `tensor_content`, strings are all their lengths and then all their text.
TensorPtr DecodeStringContent(std::string_view content, const Dims& dims, int64_t elements) {
  if (elements > std::ssize(content)) return nullptr;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(content.data()),
                                                static_cast<int>(content.size()));
  std::vector<int> sizes(elements);
  for (int& size : sizes) {
    if (!stream.ReadVarintSizeAsInt(&size)) return nullptr;
  }
  std::vector<std::string> strings;
  for (const int size : sizes) {
    if (!stream.ReadString(&strings.emplace_back(), size)) return nullptr;
  }
  return Tensor::FromStrings(dims, std::move(strings));
}

}  // namespace

PartialShape DecodeShape(std::string_view proto) {
  Dims dims;
  for (WireReader in(proto); in.Next();) {
    if (in.IsVarint(tensorflow::TensorShapeProto::kUnknownRankFieldNumber) && in.varint() != 0)
      return std::nullopt;
    if (!in.IsBytes(tensorflow::TensorShapeProto::kDimFieldNumber)) continue;
    dims.push_back(std::max<int64_t>(
        -1, static_cast<int64_t>(
                VarintOf(in.bytes(), tensorflow::TensorShapeProto::Dim::kSizeFieldNumber))));
  }
  return dims;
}

WireWriter EncodeShape(grapnel_shape shape) {
  WireWriter out;
  if (shape.rank < 0) out.Varint(tensorflow::TensorShapeProto::kUnknownRankFieldNumber, 1);
  for (int32_t axis = 0; axis < shape.rank; ++axis) {
    WireWriter dim;
    if (shape.dims[axis] != 0)
      dim.Varint(tensorflow::TensorShapeProto::Dim::kSizeFieldNumber, shape.dims[axis]);
    out.Message(tensorflow::TensorShapeProto::kDimFieldNumber, dim);
  }
  return out;
}

TensorPtr DecodeTensor(std::string_view proto, const std::shared_ptr<const void>& owner) {
  DType dtype = GRAPNEL_DT_INVALID;
  PartialShape dims = Dims();
  std::string_view content;
  std::vector<std::string> strings;
  WireReader in(proto);
  while (in.Next()) {
    if (in.IsVarint(tensorflow::TensorProto::kDtypeFieldNumber))
      dtype = static_cast<DType>(in.varint());
    if (in.IsBytes(tensorflow::TensorProto::kTensorShapeFieldNumber))
      dims = DecodeShape(in.bytes());
    if (in.IsBytes(tensorflow::TensorProto::kTensorContentFieldNumber)) content = in.bytes();
    if (in.IsBytes(tensorflow::TensorProto::kStringValFieldNumber))
      strings.emplace_back(in.bytes());
  }
  const std::optional<int64_t> elements = dims ? ElementCount(*dims) : std::nullopt;
  if (!in.ok() || !elements || dtype >= GRAPNEL_DT_REF) return nullptr;
  if (dtype == GRAPNEL_DT_STRING) {
    return content.empty() ? Tensor::FromStrings(*dims, std::move(strings))
                           : DecodeStringContent(content, *dims, *elements);
  }
  const size_t width = grapnel_dtype_size(dtype);
  if (width == 0) return nullptr;
  if (content.empty()) return DecodeTypedList(proto, dtype, *dims);
  if (content.size() % width != 0 || std::cmp_not_equal(content.size() / width, *elements)) {
    return nullptr;
  }
  return Tensor::View(dtype, *dims, *elements, content.data(), owner);
}

WireWriter EncodeTensor(const Tensor& tensor) {
  // Some readers of graphs do not know that a last value repeats, so short tensors are spelt out.
  constexpr int64_t kMostExpanded = 64;
  WireWriter out;
  out.Varint(tensorflow::TensorProto::kDtypeFieldNumber, tensor.dtype);
  out.Message(tensorflow::TensorProto::kTensorShapeFieldNumber,
              EncodeShape({tensor.dims, static_cast<int32_t>(tensor.rank)}));
  const int64_t count = tensor.elements <= kMostExpanded ? tensor.elements : tensor.stored;
  const TypedList list = TypedListOf(tensor.dtype);
  if (tensor.dtype == GRAPNEL_DT_STRING) {
    for (int64_t i = 0; i < count; ++i)
      out.Bytes(tensorflow::TensorProto::kStringValFieldNumber, tensor.element(i));
  } else if (count > 1 && count == tensor.elements) {
    out.Header(tensorflow::TensorProto::kTensorContentFieldNumber, count * tensor.element_size());
    out.Borrow(tensor.stored_bytes());
    for (int64_t i = tensor.stored; i < count; ++i) out.Raw(tensor.element(i));
  } else if (count > 0 && list.is_varint) {
    WireWriter items;
    for (int64_t i = 0; i < count; ++i) items.RawVarint(tensor.integer(i));
    out.Message(list.field, items);
  } else if (count > 0) {
    out.Bytes(list.field, tensor.stored_bytes());
  }
  return out;
}

}  // namespace grapnel::host
