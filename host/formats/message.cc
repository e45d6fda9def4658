#include "host/formats/message.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "host/formats/graph_def.h"
#include "host/values/scanner.h"
#include "host/values/wire.h"
#include "proto/checkpoint.pb.h"
#include "proto/saved_model.pb.h"

namespace grapnel::host {
namespace {

namespace pb = google::protobuf;

// As deep as protobuf reads a binary message.
constexpr int kMaxMessageNesting = 100;

std::unique_ptr<pb::Message> NewMessage(MessageKind kind) {
  if (kind == MessageKind::kSavedModel) return std::make_unique<tensorflow::SavedModel>();
  if (kind == MessageKind::kMetaGraph) return std::make_unique<tensorflow::MetaGraphDef>();
  return std::make_unique<tensorflow::GraphDef>();
}

// Text names the type of an Any, which protobuf finds only in a file that has been asked for: the
// program registers none at its start. This file imports all the others.
void RegisterMessageTypes() { tensorflow::VariableDef::descriptor(); }

// Any binary message has a tag or a length that is a control character.
bool IsText(std::string_view content) {
  return std::ranges::none_of(
      content, [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
}

MessageKind KindOfText(std::string_view text) {
  const std::string first(Scanner(text).Word());
  if (tensorflow::SavedModel::descriptor()->FindFieldByName(first)) return MessageKind::kSavedModel;
  if (tensorflow::MetaGraphDef::descriptor()->FindFieldByName(first))
    return MessageKind::kMetaGraph;
  return MessageKind::kGraphDef;
}

// A node has the name of an op where a function has no field, and only a graph has versions.
bool IsGraphDef(std::string_view message) {
  for (WireReader in(message); in.Next();) {
    const std::string_view op = in.IsBytes(tensorflow::GraphDef::kNodeFieldNumber)
                                    ? FieldOf(in.bytes(), tensorflow::NodeDef::kOpFieldNumber)
                                    : "";
    if (!op.empty() && !absl::ascii_iscntrl(op[0])) return true;
    if (in.IsBytes(tensorflow::GraphDef::kVersionsFieldNumber) &&
        VarintOf(in.bytes(), tensorflow::VersionDef::kProducerFieldNumber) > 0)
      return true;
  }
  return false;
}

// Field 2 is a SavedModel's MetaGraph, a MetaGraph's graph or a GraphDef's library. Some
// SavedModels lack their field 1, the schema version.
MessageKind KindOfBinary(std::string_view content) {
  int first_fields = 0;
  for (WireReader in(content); in.Next() && first_fields < 2;) {
    if (in.IsVarint(tensorflow::SavedModel::kSavedModelSchemaVersionFieldNumber))
      return MessageKind::kSavedModel;
    first_fields += in.IsBytes(tensorflow::GraphDef::kNodeFieldNumber);
    if (!in.IsBytes(tensorflow::SavedModel::kMetaGraphsFieldNumber)) continue;
    if (IsGraphDef(in.bytes())) return MessageKind::kMetaGraph;
    if (IsGraphDef(FieldOf(in.bytes(), tensorflow::MetaGraphDef::kGraphDefFieldNumber)))
      return MessageKind::kSavedModel;
  }
  return MessageKind::kGraphDef;
}

struct FirstError : pb::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(int line, int column, const std::string& message) override {
#else
  void RecordError(int line, int column, absl::string_view message) override {
#endif
    if (status.ok()) status = Error("line ", line + 1, ", column ", column + 1, ": ", message);
  }
  absl::Status status;
};

absl::StatusOr<std::string> TextToBinary(MessageKind kind, std::string_view text) {
  RegisterMessageTypes();
  const std::unique_ptr<pb::Message> message = NewMessage(kind);
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  pb::TextFormat::Parser parser;
  FirstError errors;
  parser.RecordErrorsTo(&errors);
  parser.SetRecursionLimit(kMaxMessageNesting);
  if (!parser.Parse(&stream, message.get())) {
    return Error("not a ", KindName(kind), " in text: ", errors.status.message());
  }
  return SerializeDeterministically(*message);
}

absl::StatusOr<std::unique_ptr<pb::Message>> Parse(MessageKind kind, std::string_view binary) {
  std::unique_ptr<pb::Message> message = NewMessage(kind);
  if (message->ParseFromArray(binary.data(), static_cast<int>(binary.size()))) return message;
  return Error("the ", KindName(kind), " is cut short or malformed");
}

}  // namespace

std::string SerializeDeterministically(const pb::Message& message) {
  std::string binary;
  pb::io::StringOutputStream sink(&binary);
  pb::io::CodedOutputStream stream(&sink);
  stream.SetSerializationDeterministic(true);
  std::ignore = message.SerializeToCodedStream(&stream);
  stream.Trim();
  return binary;
}

std::string_view KindName(MessageKind kind) {
  static constexpr std::string_view kNames[] = {"GraphDef", "MetaGraphDef", "SavedModel",
                                                "listing"};
  return kNames[static_cast<int>(kind)];
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

absl::StatusOr<Message> DecodeMessage(Bytes content) {
  if (content.view.empty()) return Error("the file is empty");
  if (!IsText(content.view)) return Message{KindOfBinary(content.view), std::move(content)};
  return DecodeText(content.view);
}

absl::StatusOr<Message> DecodeText(std::string_view content) {
  // protobuf ends a comment only at a line feed.
  const std::string text =
      absl::StrReplaceAll(ToAbsl(WithoutByteOrderMark(content)), {{"\r\n", "\n"}, {"\r", "\n"}});
  const MessageKind kind = KindOfText(text);
  ASSIGN_OR_RETURN(std::string binary, TextToBinary(kind, text));
  return Message{kind, Bytes::Of(std::move(binary)), true};
}

absl::Status CheckMessage(MessageKind kind, std::string_view binary) {
  return Parse(kind, binary).status();
}

absl::StatusOr<std::string> MessageToText(MessageKind kind, std::string_view binary) {
  ASSIGN_OR_RETURN(const std::unique_ptr<pb::Message> message, Parse(kind, binary));
  const size_t size = message->ByteSizeLong();
  message->DiscardUnknownFields();
  if (message->ByteSizeLong() != size) {
    return Error(
        "the model has fields from a newer TensorFlow, which text would lose; write it in binary");
  }
  std::string text;
  if (!pb::TextFormat::PrintToString(*message, &text)) return Error("it cannot be written as text");
  return text;
}

}  // namespace grapnel::host
