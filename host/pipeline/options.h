// The values of a pass's options, from a config or a command line. All errors are usage errors.
#ifndef GRAPNEL_HOST_PIPELINE_OPTIONS_H_
#define GRAPNEL_HOST_PIPELINE_OPTIONS_H_

#include "host/formats/json_file.h"
#include "host/registry/registry.h"

namespace grapnel::host {

// Its index among the options of the pass.
absl::StatusOr<size_t> FindOption(const Pass& pass, std::string_view name);

// A relative path starts from `folder`.
absl::StatusOr<OptionValue> OptionFromJson(const Option& option, const Json& json,
                                           const Path& folder);
// What follows the "=" of --set. A list is in JSON, or has commas between its items.
absl::StatusOr<OptionValue> ParseOption(const Option& option, std::string_view text);

Json OptionToJson(const Option& option, const OptionValue& value);
// Such as "int" or "list of path".
std::string OptionTypeName(const Option& option);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_PIPELINE_OPTIONS_H_
