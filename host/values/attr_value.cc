#include "host/values/attr_value.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "host/values/tensor_proto.h"
#include "host/values/wire.h"
#include "proto/graph.pb.h"

namespace grapnel::host {
namespace {

constexpr uint32_t kListField = tensorflow::AttrValue::kListFieldNumber;
constexpr uint32_t kListedFunctionField = tensorflow::AttrValue::ListValue::kFuncFieldNumber;
constexpr int kMaxFunctionNesting = 32;

// By kind. AttrValue and its ListValue number their fields alike, functions aside.
constexpr uint32_t kFields[] = {0,
                                tensorflow::AttrValue::kIFieldNumber,
                                tensorflow::AttrValue::kBFieldNumber,
                                tensorflow::AttrValue::kTypeFieldNumber,
                                tensorflow::AttrValue::kFFieldNumber,
                                tensorflow::AttrValue::kSFieldNumber,
                                tensorflow::AttrValue::kFuncFieldNumber,
                                tensorflow::AttrValue::kShapeFieldNumber,
                                tensorflow::AttrValue::kTensorFieldNumber};

uint32_t FieldOfKind(int32_t kind, bool in_list) {
  return in_list && kind == GRAPNEL_ATTR_FUNCTION ? kListedFunctionField : kFields[kind];
}

int32_t KindOfField(uint32_t field, bool in_list) {
  for (int32_t kind = GRAPNEL_ATTR_INT; kind <= GRAPNEL_ATTR_TENSOR; ++kind) {
    if (FieldOfKind(kind, in_list) == field) return kind;
  }
  return GRAPNEL_ATTR_OTHER;
}

bool IsNumber(int32_t kind) {
  return kind == GRAPNEL_ATTR_INT || kind == GRAPNEL_ATTR_BOOL || kind == GRAPNEL_ATTR_TYPE;
}

// The encoding of one item, without its tag.
void EncodeItem(int32_t kind, const void* items, size_t index, WireWriter& out) {
  if (IsNumber(kind)) {
    const int64_t value = static_cast<const int64_t*>(items)[index];
    out.RawVarint(kind == GRAPNEL_ATTR_BOOL ? value != 0 : value);
  } else if (kind == GRAPNEL_ATTR_FLOAT) {
    const auto value = static_cast<float>(static_cast<const double*>(items)[index]);
    out.Raw({reinterpret_cast<const char*>(&value), sizeof(value)});
  } else if (kind == GRAPNEL_ATTR_STRING) {
    out.Raw(FromC(static_cast<const grapnel_string*>(items)[index]));
  } else if (kind == GRAPNEL_ATTR_FUNCTION) {
    out.Bytes(tensorflow::NameAttrList::kNameFieldNumber,
              FromC(static_cast<const grapnel_string*>(items)[index]));
  } else if (kind == GRAPNEL_ATTR_SHAPE) {
    out = EncodeShape(static_cast<const grapnel_shape*>(items)[index]);
  } else {
    out = EncodeTensor(
        *static_cast<const Tensor*>(static_cast<const grapnel_tensor* const*>(items)[index]));
  }
}

WireWriter EncodeItems(int32_t kind, bool in_list, const void* items, size_t count) {
  WireWriter out;
  if (count == 0) return out;
  const uint32_t field = FieldOfKind(kind, in_list);
  if (IsNumber(kind) || kind == GRAPNEL_ATTR_FLOAT) {
    WireWriter packed;
    for (size_t i = 0; i < count; ++i) EncodeItem(kind, items, i, packed);
    const WireType type = IsNumber(kind) ? WireType::kVarint : WireType::kFixed32;
    in_list ? out.Header(field, packed.size()) : out.RawVarint(field << 3 | static_cast<int>(type));
    out.Raw(packed.Flatten());
    return out;
  }
  for (size_t i = 0; i < count; ++i) {
    WireWriter item;
    EncodeItem(kind, items, i, item);
    out.Message(field, item);
  }
  return out;
}

}  // namespace

// What only the rarer values need.
struct AttrValue::Lists {
  std::vector<int64_t> numbers;
  std::vector<double> floats;
  std::vector<grapnel_string> strings;
  std::vector<PartialShape> shapes;
  std::vector<grapnel_shape> shape_views;
  std::vector<TensorPtr> tensors;
  std::vector<const grapnel_tensor*> tensor_views;
  std::vector<Symbol> callees;
};

AttrValue::AttrValue() : grapnel_attr{sizeof(grapnel_attr)} {
  self = static_cast<const grapnel_attr*>(this);
}

AttrValue::~AttrValue() = default;

AttrPtr AttrValue::Decode(std::string_view proto, std::shared_ptr<const void> owner) {
  auto value = std::make_shared<AttrValue>();
  value->proto_ = proto;
  value->owner_ = std::move(owner);
  if (!value->DecodeFields(proto, false, 0)) return nullptr;
  value->PointAtItems();
  return value;
}

bool AttrValue::DecodeFields(std::string_view proto, bool in_list, int depth) {
  WireReader in(proto);
  while (in.Next()) {
    if (!in_list && in.IsBytes(kListField)) {
      is_list = 1;
      if (!DecodeFields(in.bytes(), true, depth)) return false;
      continue;
    }
    const int32_t found = KindOfField(in.number(), in_list);
    if (found == GRAPNEL_ATTR_OTHER) continue;
    if (kind != GRAPNEL_ATTR_OTHER && kind != found) return false;
    kind = found;
    if (kind == GRAPNEL_ATTR_TENSOR && !in_list) {
      tensor_ = DecodeTensor(in.bytes(), owner_);
      continue;
    }
    if (!lists_) lists_ = std::make_unique<Lists>();
    if (IsNumber(kind)) {
      const auto add = [&](uint64_t n) { lists_->numbers.push_back(static_cast<int64_t>(n)); };
      if (!in.ForEachVarint(add)) return false;
    } else if (kind == GRAPNEL_ATTR_FLOAT) {
      for (std::string_view rest = in.bytes(); rest.size() >= 4; rest.remove_prefix(4)) {
        float value = 0;
        std::memcpy(&value, rest.data(), sizeof(value));
        lists_->floats.push_back(value);
      }
    } else if (kind == GRAPNEL_ATTR_STRING) {
      lists_->strings.push_back(ToC(in.bytes()));
    } else if (kind == GRAPNEL_ATTR_FUNCTION) {
      if (!DecodeFunction(in.bytes(), depth)) return false;
    } else if (kind == GRAPNEL_ATTR_SHAPE) {
      lists_->shapes.push_back(DecodeShape(in.bytes()));
    } else {
      lists_->tensors.push_back(DecodeTensor(in.bytes(), owner_));
    }
  }
  return in.ok();
}

bool AttrValue::DecodeFunction(std::string_view proto, int depth) {
  const std::string_view name = FieldOf(proto, tensorflow::NameAttrList::kNameFieldNumber);
  lists_->strings.push_back(ToC(name));
  if (!name.empty()) lists_->callees.emplace_back(name);
  WireReader in(proto);
  while (in.Next()) {
    if (!in.IsBytes(tensorflow::NameAttrList::kAttrFieldNumber)) continue;
    AttrValue nested;
    if (depth == kMaxFunctionNesting ||
        !nested.DecodeFields(FieldOf(in.bytes(), kMapValue), false, depth + 1)) {
      return false;
    }
    std::ranges::copy(nested.callees(), std::back_inserter(lists_->callees));
  }
  return in.ok();
}

void AttrValue::PointAtItems() {
  const auto point_at = [&](const auto& list) {
    items = static_cast<const void*>(list.data());
    count = list.size();
  };
  if (tensor_ && !is_list) {
    tensor_view_ = tensor_.get();
    return point_at(std::span(&tensor_view_, 1));
  }
  encoded = ToC(proto_);
  if (!lists_) {
    kind = GRAPNEL_ATTR_OTHER;
  } else if (IsNumber(kind)) {
    point_at(lists_->numbers);
    if (count > 0 && !is_list) number_ = lists_->numbers.back();
  } else if (kind == GRAPNEL_ATTR_FLOAT) {
    point_at(lists_->floats);
  } else if (kind == GRAPNEL_ATTR_SHAPE) {
    for (const PartialShape& shape : lists_->shapes) {
      lists_->shape_views.push_back(
          shape ? grapnel_shape{shape->data(), static_cast<int32_t>(shape->size())}
                : grapnel_shape{nullptr, -1});
    }
    point_at(lists_->shape_views);
  } else if (kind == GRAPNEL_ATTR_TENSOR) {
    for (const TensorPtr& tensor : lists_->tensors) lists_->tensor_views.push_back(tensor.get());
    if (std::ranges::count(lists_->tensor_views, nullptr) == 0) point_at(lists_->tensor_views);
  } else {
    point_at(lists_->strings);
  }
  if (count == 0) kind = GRAPNEL_ATTR_OTHER;
}

AttrPtr AttrValue::FromItems(int32_t kind, bool is_list, const void* items, size_t count) {
  if (kind == GRAPNEL_ATTR_TENSOR && !is_list) {
    const auto* tensor = *static_cast<const grapnel_tensor* const*>(items);
    return Of(static_cast<const Tensor*>(tensor)->shared_from_this());
  }
  WireWriter out;
  if (is_list) {
    out.Message(kListField, EncodeItems(kind, true, items, count));
  } else {
    out = EncodeItems(kind, false, items, count);
  }
  const auto proto = std::make_shared<const std::string>(out.Flatten());
  return Decode(*proto, proto);
}

AttrPtr AttrValue::Type(DType type) {
  static auto& known = *new std::array<AttrPtr, GRAPNEL_DT_REF>;
  if (type < 0 || type >= GRAPNEL_DT_REF) return Number(GRAPNEL_ATTR_TYPE, type);
  if (!known[type]) known[type] = Number(GRAPNEL_ATTR_TYPE, type);
  return known[type];
}

AttrPtr AttrValue::Of(TensorPtr tensor) {
  auto value = std::make_shared<AttrValue>();
  value->kind = GRAPNEL_ATTR_TENSOR;
  value->tensor_ = std::move(tensor);
  value->PointAtItems();
  return value;
}

std::string_view AttrValue::string() const {
  const auto strings = Items<grapnel_string>(GRAPNEL_ATTR_STRING);
  return strings.empty() ? "" : FromC(strings[0]);
}

std::span<const Symbol> AttrValue::callees() const {
  return lists_ ? lists_->callees : std::span<const Symbol>();
}

void AttrValue::WriteEntry(uint32_t field, std::string_view name, WireWriter& out) const {
  const auto open = [&](size_t size) {
    out.Header(field, WireWriter::FieldSize(name.size()) + WireWriter::FieldSize(size));
    out.Bytes(kMapKey, name);
    out.Header(kMapValue, size);
  };
  if (tensor_ && proto_.empty()) {
    const WireWriter tensor = EncodeTensor(*tensor_);
    open(WireWriter::FieldSize(tensor.size()));
    out.Message(kFields[GRAPNEL_ATTR_TENSOR], tensor);
  } else {
    open(proto_.size());
    out.Borrow(proto_);
  }
}

const AttrValue* Attrs::Find(std::string_view name) const {
  for (const Attr& entry : entries_) {
    if (entry.name == name) return entry.value.get();
  }
  return nullptr;
}

const AttrValue* Attrs::Find(Symbol name) const {
  for (const Attr& entry : entries_) {
    if (entry.name == name) return entry.value.get();
  }
  return nullptr;
}

void Attrs::Set(Symbol name, AttrPtr value) {
  auto* place = std::ranges::lower_bound(entries_, name.view(), {},
                                         [](const Attr& entry) { return entry.name.view(); });
  const bool present = place != entries_.end() && place->name == name;
  if (present && value) {
    place->value = std::move(value);
  } else if (present) {
    entries_.erase(place);
  } else if (value) {
    entries_.insert(place, {name, std::move(value)});
  }
}

}  // namespace grapnel::host
