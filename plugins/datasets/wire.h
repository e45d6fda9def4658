// Just enough of protobuf's wire format for the messages that stages hold in string attributes.
#ifndef GRAPNEL_PLUGINS_DATASETS_WIRE_H_
#define GRAPNEL_PLUGINS_DATASETS_WIRE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace grapnel::datasets {

struct Field {
  uint64_t number = 0;
  uint64_t integer = 0;
  std::string_view bytes;
};

/// The fields in their order, or nothing if the message is malformed.
std::optional<std::vector<Field>> ParseFields(std::string_view message);

/// A message whose field 1 is `text`.
std::string WithFirstField(std::string_view text);

}  // namespace grapnel::datasets

#endif  // GRAPNEL_PLUGINS_DATASETS_WIRE_H_
