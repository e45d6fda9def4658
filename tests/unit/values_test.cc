// Tensors, attributes, signatures and sizes, held against protobuf's own reading of the same bytes.

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include "absl/strings/str_split.h"
#include "host/formats/json_file.h"
#include "host/ops/op_catalog.h"
#include "host/values/literal.h"
#include "host/values/suggestions.h"
#include "proto/graph.pb.h"

namespace grapnel::host {
namespace {

std::string Decoded(const std::string& text) {
  tensorflow::AttrValue proto;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &proto));
  const std::string bytes = proto.SerializeAsString();
  const AttrPtr value = AttrValue::Decode(bytes);
  return value->kind == GRAPNEL_ATTR_OTHER ? "other" : FormatLiteral(*value);
}

std::string DecodedTensor(std::string_view type, int64_t size, std::string_view values) {
  return Decoded(Concat("tensor { dtype: DT_", type, " tensor_shape { dim { size: ", size, " } } ",
                        values, "}"));
}

TEST(Tensor, ReadsEveryEncoding) {
  EXPECT_EQ(DecodedTensor("INT16", 2, R"(tensor_content: "\001\000\377\377")"), "int16<2>[1, -1]");
  EXPECT_EQ(DecodedTensor("INT16", 2, "int_val: [1, -1]"), "int16<2>[1, -1]");
  EXPECT_EQ(DecodedTensor("FLOAT", 3, "float_val: [1, -0.0]"), "float<3>[1.0, -0.0, -0.0]");
  EXPECT_EQ(DecodedTensor("DOUBLE", 2, ""), "double<2>[0.0, 0.0]");
  EXPECT_EQ(DecodedTensor("HALF", 1, "half_val: 15360"), "half<1>[1.0]");
  EXPECT_EQ(DecodedTensor("BOOL", 2, "bool_val: [true, false, true]"), "bool<2>[true, false]");
  EXPECT_EQ(DecodedTensor("STRING", 2, R"(tensor_content: "\001\002abc")"),
            R"(string<2>["a", "bc"])");
}

TEST(Tensor, NeverSpellsOutAHugeShape) {
  EXPECT_EQ(DecodedTensor("FLOAT", int64_t{1} << 60, "float_val: 2"),
            "float<1152921504606846976>[2.0]");
}

TEST(Tensor, LeavesAMalformedOneUnread) {
  EXPECT_EQ(DecodedTensor("FLOAT", 2, R"(tensor_content: "abc")"), "other");
  EXPECT_EQ(DecodedTensor("FLOAT", -1, "float_val: 1"), "other");
  EXPECT_EQ(DecodedTensor("VARIANT", 1, ""), "other");
}

TEST(Literal, SurvivesProtobuf) {
  for (const std::string_view text : {"-3",
                                      "0.5",
                                      "true",
                                      "\"a\\nb\"",
                                      "half",
                                      "<2,?>",
                                      "<*>",
                                      "<>",
                                      "@f",
                                      "[1, -2]",
                                      "[0.25, inf]",
                                      "[float, int32_ref]",
                                      "[<1>, <*>]",
                                      "[@f, @g]",
                                      "int8<>[-128]",
                                      "uint64<2>[18446744073709551615, 1]",
                                      "bfloat16<100>[1.5, 2.0]",
                                      "complex64<1>[1.0, -2.0]",
                                      "string<2>[\"\", \"x\"]",
                                      "float<0,3>[]"}) {
    Scanner in(text);
    const AttrPtr value = ParseLiteral(in);
    ASSERT_TRUE(in.ok()) << text;
    WireWriter node;
    value->WriteEntry(5, "key", node);
    tensorflow::NodeDef proto;
    ASSERT_TRUE(proto.ParseFromString(node.Flatten())) << text;
    const std::string bytes = proto.attr().at("key").SerializeAsString();
    EXPECT_EQ(FormatLiteral(*AttrValue::Decode(bytes)), text);
  }
}

TEST(OpCatalog, FindsAndParsesEveryLineOfTheTable) {
  const OpCatalog ops;
  size_t count = 0;
  for (const absl::string_view line :
       absl::StrSplit(ToAbsl(TensorFlowOpTable()), '\n', absl::SkipEmpty())) {
    const Symbol name(ToStd(line.substr(0, line.find('('))));
    ASSERT_TRUE(ParseOpSignature(ToStd(line)).ok()) << line;
    ASSERT_NE(ops.Find(name), nullptr) << line;
    ++count;
  }
  EXPECT_GT(count, 1400U);
  EXPECT_EQ(ops.Find(Symbol("Conv2")), nullptr);
  EXPECT_TRUE(ops.Find(Symbol("RandomUniform"))->is_stateful);
  EXPECT_TRUE(ops.Find(Symbol("Assign"))->inputs[0].is_ref);
}

TEST(OpSignature, SaysWhatIsWrong) {
  const auto error = [](std::string_view text) {
    return Concat(ParseOpSignature(text).status().message());
  };
  EXPECT_THAT(error("A(x: T) -> ()"), testing::HasSubstr("neither a type nor a type attribute"));
  EXPECT_THAT(error("A(x: N*float) -> ()"), testing::HasSubstr("no int attribute"));
  EXPECT_THAT(error("A() -> () {k: int = 0.5}"), testing::HasSubstr("the default of k is no int"));
}

TEST(ParseSize, KnowsBothKindsOfUnit) {
  EXPECT_EQ(ParseSize("512").value(), 512);
  EXPECT_EQ(ParseSize("1.5 GiB").value(), 1610612736);
  EXPECT_EQ(ParseSize("2gb").value(), 2000000000);
  EXPECT_EQ(ParseSize("4M").value(), 4194304);
  for (const std::string_view text : {"", "GiB", "-1", "0", "1,5GB", "2 apples", "1e30"})
    EXPECT_FALSE(ParseSize(text).ok()) << text;
}

TEST(DidYouMean, OffersOnlyNearNames) {
  EXPECT_EQ(DidYouMean("logit", {"logits", "labels"}), "; did you mean \"logits\"?");
  EXPECT_EQ(DidYouMean("Softmax", {"model/head/Softmax"}),
            "; did you mean \"model/head/Softmax\"?");
  EXPECT_EQ(DidYouMean("zebra", {"logits", "labels"}), "");
}

}  // namespace
}  // namespace grapnel::host
