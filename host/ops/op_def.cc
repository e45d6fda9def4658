#include "host/ops/op_def.h"

#include "host/values/wire.h"
#include "proto/graph.pb.h"

namespace grapnel::host {
namespace {

ArgSignature DecodeArg(std::string_view proto) {
  return {
      .name = std::string(FieldOf(proto, tensorflow::OpDef::ArgDef::kNameFieldNumber)),
      .type = static_cast<DType>(VarintOf(proto, tensorflow::OpDef::ArgDef::kTypeFieldNumber)),
      .type_attr = Symbol(FieldOf(proto, tensorflow::OpDef::ArgDef::kTypeAttrFieldNumber)),
      .type_list_attr = Symbol(FieldOf(proto, tensorflow::OpDef::ArgDef::kTypeListAttrFieldNumber)),
      .count_attr = Symbol(FieldOf(proto, tensorflow::OpDef::ArgDef::kNumberAttrFieldNumber)),
      .is_ref = VarintOf(proto, tensorflow::OpDef::ArgDef::kIsRefFieldNumber) != 0};
}

}  // namespace

std::optional<OpSignature> DecodeOpDef(std::string_view proto) {
  OpSignature op;
  WireReader in(proto);
  while (in.Next()) {
    if (in.IsBytes(tensorflow::OpDef::kNameFieldNumber)) op.name = Symbol(in.bytes());
    if (in.IsBytes(tensorflow::OpDef::kInputArgFieldNumber))
      op.inputs.push_back(DecodeArg(in.bytes()));
    if (in.IsBytes(tensorflow::OpDef::kOutputArgFieldNumber))
      op.outputs.push_back(DecodeArg(in.bytes()));
    if (in.IsVarint(tensorflow::OpDef::kIsStatefulFieldNumber)) op.is_stateful = in.varint() != 0;
    if (in.IsVarint(tensorflow::OpDef::kIsCommutativeFieldNumber))
      op.is_commutative = in.varint() != 0;
    if (!in.IsBytes(tensorflow::OpDef::kAttrFieldNumber)) continue;
    AttrSignature& attr = op.attrs.emplace_back();
    attr.name = Symbol(FieldOf(in.bytes(), tensorflow::OpDef::AttrDef::kNameFieldNumber));
    if (!attr.SetType(FieldOf(in.bytes(), tensorflow::OpDef::AttrDef::kTypeFieldNumber)))
      return std::nullopt;
    const auto fallback = std::make_shared<const std::string>(
        FieldOf(in.bytes(), tensorflow::OpDef::AttrDef::kDefaultValueFieldNumber));
    if (!fallback->empty()) attr.default_value = AttrValue::Decode(*fallback, fallback);
    const auto allowed = std::make_shared<const std::string>(
        FieldOf(in.bytes(), tensorflow::OpDef::AttrDef::kAllowedValuesFieldNumber));
    if (!allowed->empty()) attr.allowed = AttrValue::Decode(*allowed, allowed);
    if (attr.allowed && attr.allowed->kind != attr.kind) attr.allowed = nullptr;
  }
  if (!in.ok()) return std::nullopt;
  return op;
}

}  // namespace grapnel::host
