// A model's file as one protobuf message: what kind it is, and turning it from and into text.
#ifndef GRAPNEL_HOST_FORMATS_MESSAGE_H_
#define GRAPNEL_HOST_FORMATS_MESSAGE_H_

#include "host/formats/files.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace grapnel::host {

enum class MessageKind { kGraphDef, kMetaGraph, kSavedModel, kListing };

std::string_view KindName(MessageKind kind);

struct Message {
  MessageKind kind = MessageKind::kGraphDef;
  // In the binary encoding, or a listing's text.
  Bytes bytes;
  bool was_text = false;
};

// Tells the kind and the encoding from the content.
absl::StatusOr<Message> DecodeMessage(Bytes content);
absl::StatusOr<Message> DecodeText(std::string_view content);

// Checks every field, which reading a model does only for those that it needs.
absl::Status CheckMessage(MessageKind kind, std::string_view binary);

// Fails rather than lose fields that text cannot spell.
absl::StatusOr<std::string> MessageToText(MessageKind kind, std::string_view binary);

std::string SerializeDeterministically(const google::protobuf::Message& message);

std::string_view WithoutByteOrderMark(std::string_view text);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_MESSAGE_H_
