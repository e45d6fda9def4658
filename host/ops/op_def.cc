#include "host/ops/op_def.h"

#include "host/values/wire.h"

namespace grapnel::host {
namespace {

ArgSignature DecodeArg(std::string_view proto) {
  return {.name = std::string(FieldOf(proto, 1)),
          .type = static_cast<DType>(VarintOf(proto, 3)),
          .type_attr = Symbol(FieldOf(proto, 4)),
          .type_list_attr = Symbol(FieldOf(proto, 6)),
          .count_attr = Symbol(FieldOf(proto, 5)),
          .is_ref = VarintOf(proto, 16) != 0};
}

}  // namespace

std::optional<OpSignature> DecodeOpDef(std::string_view proto) {
  OpSignature op;
  WireReader in(proto);
  while (in.Next()) {
    if (in.IsBytes(1)) op.name = Symbol(in.bytes());
    if (in.IsBytes(2)) op.inputs.push_back(DecodeArg(in.bytes()));
    if (in.IsBytes(3)) op.outputs.push_back(DecodeArg(in.bytes()));
    if (in.IsVarint(17)) op.is_stateful = in.varint() != 0;
    if (in.IsVarint(18)) op.is_commutative = in.varint() != 0;
    if (!in.IsBytes(4)) continue;
    AttrSignature& attr = op.attrs.emplace_back();
    attr.name = Symbol(FieldOf(in.bytes(), 1));
    if (!attr.SetType(FieldOf(in.bytes(), 2))) return std::nullopt;
    const auto fallback = std::make_shared<const std::string>(FieldOf(in.bytes(), 3));
    if (!fallback->empty()) attr.default_value = AttrValue::Decode(*fallback, fallback);
  }
  if (!in.ok()) return std::nullopt;
  return op;
}

}  // namespace grapnel::host
