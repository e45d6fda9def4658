// Devices: the rates that turn operations and bytes into time.
#ifndef GRAPNEL_HOST_ANALYSIS_DEVICE_H_
#define GRAPNEL_HOST_ANALYSIS_DEVICE_H_

#include <map>

#include "host/formats/json_file.h"

namespace grapnel::host {

// As times, so that a resource that costs nothing is a zero.
struct Rates {
  double seconds_per_node = 0;
  double seconds_per_operation = 0;
  double seconds_per_byte = 0;
};

struct Device {
  static absl::StatusOr<Device> Read(const Path& path);
  static absl::StatusOr<Device> FromJson(const Json& json);
  Json ToJson() const;

  double Seconds(std::string_view family, double operations, double bytes) const;

  std::string name;
  std::string description;
  std::string source;
  bool is_accelerator = false;
  // Whether a node takes the longer of its compute time and its memory time, or their sum.
  bool overlaps = false;
  Rates rates;
  std::map<std::string, Rates, std::less<>> families;
  int64_t memory_bytes = 0;
  double link_bytes_per_second = 16e9;
};

// The devices that a graph's nodes are placed on.
struct Machine {
  // The generic devices, with `chosen` (a name or a file, or empty) in place of the one of its
  // kind.
  static absl::StatusOr<Machine> Read(std::string_view chosen, const std::vector<Path>& folders);

  Device host;
  Device accelerator;
  // Where a node goes whose device says nothing.
  bool prefers_accelerator = false;
};

// What a device string such as "/job:a/device:GPU:1" or "/cpu:0" names.
struct Placement {
  Placement(std::string_view device, const Machine& machine);

  // Such as "GPU:1".
  std::string name;
  bool is_accelerator = false;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_ANALYSIS_DEVICE_H_
