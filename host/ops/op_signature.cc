#include "host/ops/op_signature.h"

#include <algorithm>

#include "host/values/literal.h"

namespace grapnel::host {
namespace {

constexpr int64_t kMaxTensorsInArg = 1 << 20;

// Leaves the word for the type in `type_attr`; ResolveType sorts it out once the attributes are in.
std::vector<ArgSignature> ParseArgs(Scanner& in) {
  std::vector<ArgSignature> args;
  in.Expect("(");
  in.List(")", [&] {
    ArgSignature& arg = args.emplace_back();
    arg.name = in.Word();
    in.Expect(":");
    arg.is_ref = in.Accept("&");
    arg.type_attr = Symbol(in.Word());
    if (in.Accept("*")) arg.count_attr = std::exchange(arg.type_attr, Symbol(in.Word()));
  });
  return args;
}

AttrSignature ParseAttr(Scanner& in) {
  AttrSignature attr;
  attr.name = Symbol(in.Word());
  in.Expect(":");
  std::string type(in.Word());
  if (in.Accept("(")) {
    type += Concat("(", in.Word(), ")");
    in.Expect(")");
  }
  if (!attr.SetType(type)) in.Fail(Concat(Quoted(type), " is no type of attribute"));
  if (in.Accept("=")) attr.default_value = ParseLiteral(in, attr.kind == GRAPNEL_ATTR_FLOAT);
  if (attr.default_value && !attr.Accepts(*attr.default_value)) {
    in.Fail(Concat("the default of ", attr.name, " is no ", type));
  }
  return attr;
}

absl::Status ResolveType(const OpSignature& op, ArgSignature& arg) {
  const AttrSignature* count = op.FindAttr(arg.count_attr);
  if (!arg.count_attr.empty() && (count == nullptr || count->kind != GRAPNEL_ATTR_INT)) {
    return Error(Quoted(arg.count_attr), " is no int attribute");
  }
  if (const AttrSignature* attr = op.FindAttr(arg.type_attr);
      attr != nullptr && attr->kind == GRAPNEL_ATTR_TYPE) {
    if (attr->is_list) std::swap(arg.type_attr, arg.type_list_attr);
  } else if (const std::optional<DType> type = DTypeNamed(arg.type_attr)) {
    arg.type = *type;
    arg.type_attr = {};
  } else {
    return Error(Quoted(arg.type_attr), " is neither a type nor a type attribute");
  }
  return absl::OkStatus();
}

}  // namespace

bool AttrSignature::SetType(std::string_view type) {
  static constexpr std::string_view kKinds[] = {"int",    "bool", "type",  "float",
                                                "string", "func", "shape", "tensor"};
  is_list = type.starts_with("list(") && type.ends_with(")");
  if (is_list) type = type.substr(5, type.size() - 6);
  const auto* found = std::ranges::find(kKinds, type);
  if (found == std::end(kKinds)) return false;
  kind = GRAPNEL_ATTR_INT + static_cast<int32_t>(found - kKinds);
  return true;
}

bool AttrSignature::Accepts(const AttrValue& value) const {
  // An empty list has no kind, and old files leave out even that it is a list.
  if (value.kind == GRAPNEL_ATTR_OTHER) return is_list || kind == GRAPNEL_ATTR_TENSOR;
  return value.kind == kind && (value.is_list != 0) == is_list;
}

const AttrSignature* OpSignature::FindAttr(std::string_view attr) const {
  const auto found = std::ranges::find_if(attrs, [&](const auto& a) { return a.name == attr; });
  return found == attrs.end() ? nullptr : &*found;
}

const AttrValue* OpSignature::AttrOrDefault(const Attrs& given, std::string_view attr) const {
  if (const AttrValue* value = given.Find(attr)) return value;
  const AttrSignature* declared = FindAttr(attr);
  return declared != nullptr ? declared->default_value.get() : nullptr;
}

std::optional<size_t> OpSignature::CountOf(const ArgSignature& arg, const Attrs& given) const {
  const bool is_list = !arg.type_list_attr.empty();
  if (!is_list && arg.count_attr.empty()) return 1;
  const AttrValue* value = AttrOrDefault(given, is_list ? arg.type_list_attr : arg.count_attr);
  if (value == nullptr) return std::nullopt;
  const int64_t count =
      is_list ? std::ssize(value->Items<int64_t>(GRAPNEL_ATTR_TYPE)) : value->number();
  if (count < 0 || count > kMaxTensorsInArg) return std::nullopt;
  return count;
}

absl::StatusOr<OpSignature> ParseOpSignature(std::string_view text) {
  Scanner in(text);
  OpSignature op;
  op.name = Symbol(in.Word(true));
  op.inputs = ParseArgs(in);
  in.Expect("->");
  op.outputs = ParseArgs(in);
  if (in.Accept("{")) in.List("}", [&] { op.attrs.push_back(ParseAttr(in)); });
  op.is_stateful = in.Accept("stateful");
  op.is_commutative = in.Accept("commutative");
  if (!in.AtEnd()) in.Fail("expected the end of the signature");
  RETURN_IF_ERROR(in.status());
  for (ArgSignature& arg : op.inputs) RETURN_IF_ERROR(ResolveType(op, arg));
  for (ArgSignature& arg : op.outputs) RETURN_IF_ERROR(ResolveType(op, arg));
  return op;
}

}  // namespace grapnel::host
