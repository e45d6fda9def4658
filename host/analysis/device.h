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

  // A family such as "convolution/shallow" has the rates of "convolution" unless it has its own.
  double Seconds(std::string_view family, double operations, double bytes) const;

  bool is_accelerator() const { return kind != "CPU"; }

  std::string name;
  std::string description;
  std::string source;
  // In capitals, as the device of a node spells it: "CPU", "GPU", or one of the file's own.
  std::string kind = "CPU";
  // Whether a node takes the longer of its compute time and its memory time, or their sum.
  bool overlaps = false;
  // Whether TensorFlow's own rewrites run, which fold constants and fuse ops as a graph is loaded.
  bool rewrites_at_load = false;
  Rates rates;
  std::map<std::string, Rates, std::less<>> families;
  // Measured seconds, by region and then by form.
  using Times = std::map<std::string, double, std::less<>>;
  std::map<std::string, Times, std::less<>> measured;
  int64_t memory_bytes = 0;
  double link_bytes_per_second = 16e9;
};

// The devices that a graph's nodes are placed on.
struct Machine {
  // The generic devices, then each of `added` and `chosen` in place of the one of its kind. All are
  // names or files, and `chosen` may be empty.
  static absl::StatusOr<Machine> Read(std::string_view chosen, const std::vector<Path>& folders,
                                      const std::vector<std::string>& added = {});

  // A kind that no file describes is taken for a GPU, or for the host if it ends in "CPU".
  const Device& OfKind(std::string_view kind) const;
  const Device& host() const { return OfKind("CPU"); }
  // In bytes a second, between two places that have these devices.
  double LinkRate(const Device& a, const Device& b) const;

  std::map<std::string, Device, std::less<>> by_kind = {{"CPU", {}}, {"GPU", {.kind = "GPU"}}};
  // Where a node goes whose device says nothing.
  std::string default_kind = "CPU";
};

// What a device string such as "/job:a/device:GPU:1" or "/cpu:0" names.
struct Placement {
  Placement(std::string_view text, const Machine& machine);

  // Such as "GPU:1".
  std::string name;
  const Device* device = nullptr;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_ANALYSIS_DEVICE_H_
