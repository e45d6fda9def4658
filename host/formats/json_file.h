// Reading the JSON files that people write: pipelines and devices.
#ifndef GRAPNEL_HOST_FORMATS_JSON_FILE_H_
#define GRAPNEL_HOST_FORMATS_JSON_FILE_H_

#include <nlohmann/json_fwd.hpp>

#include "host/formats/files.h"

namespace grapnel::host {

using Json = nlohmann::ordered_json;

// The version of both formats that this release reads and writes.
inline constexpr int kConfigVersion = 1;

// Comments and a byte order mark are allowed. All errors here are usage errors.
absl::StatusOr<Json> ReadJsonFile(const Path& path);
absl::StatusOr<Json> ParseJson(std::string_view text);

// Indented, with a final newline. Bytes that are not UTF-8 become U+FFFD.
std::string DumpJson(const Json& json, int indent = 2);

// Fails unless it is an object with no keys but these.
absl::Status CheckKeys(const Json& object, const std::vector<std::string_view>& keys);
// Fails if the object's "version" is one that this release does not know.
absl::Status CheckVersion(const Json& object);

// Each leaves `value` alone if the key is absent.
absl::Status ReadNumber(const Json& object, const char* key, double least, double most,
                        double& value);
absl::Status ReadString(const Json& object, const char* key, std::string& value);
// One of `choices`, as its index.
absl::Status ReadChoice(const Json& object, const char* key,
                        const std::vector<std::string_view>& choices, int& value);
// A number of bytes, or a string such as "2GiB".
absl::Status ReadSize(const Json& object, const char* key, int64_t& value);

// "512", "1.5GB", "2 GiB". A bare K, M, G or T is binary.
absl::StatusOr<int64_t> ParseSize(std::string_view text);

// A name or a file: `NAME.json` in the first of `folders` that has it, else the path itself.
absl::StatusOr<Path> FindConfig(std::string_view kind, std::string_view name,
                                const std::vector<Path>& folders);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_JSON_FILE_H_
