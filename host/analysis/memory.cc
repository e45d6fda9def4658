#include "host/analysis/memory.h"

#include <algorithm>

#include "host/analysis/schedule.h"

namespace grapnel::host {
namespace {

constexpr uint32_t kNoBuffer = UINT32_MAX;

int64_t Clamped(double bytes) { return static_cast<int64_t>(std::min(bytes, kMaxBytes)); }

// Counts references as TensorFlow does: a buffer lives until every edge that carries it is read.
class MemoryTracer {
 public:
  MemoryTracer(const Inference& shapes, const std::vector<uint32_t>& step_of, Timeline& timeline)
      : shapes_(shapes), graph_(shapes.graph()), step_of_(step_of), timeline_(timeline) {}

  void Run() {
    first_output_.reserve(timeline_.steps.size());
    for (now_ = 0; now_ < timeline_.steps.size(); ++now_) Trace(timeline_.steps[now_]);
    for (size_t i = 0; i < references_.size(); ++i) {
      if (references_[i] > 0) timeline_.buffers[i].last_step = now_ - 1;
    }
  }

 private:
  void Trace(const Step& step) {
    const Node& node = graph_[step.node];
    inputs_.clear();
    for (const Edge& edge : EdgesAwaited(node)) {
      if (edge.port != kControlPort) inputs_.push_back(BufferOf(edge));
    }
    first_output_.push_back(buffer_of_.size());
    for (int32_t port = 0; std::cmp_less(port, node.output_count()); ++port) {
      const uint32_t buffer = PlaceOutput(step, {step.node, port});
      buffer_of_.push_back(buffer);
      if (buffer != kNoBuffer) references_[buffer] += node.keep.HasPort(port);
    }
    for (const Use use : node.uses) Retain(use);
    if (step.cost.scratch_bytes > 0)
      Allocate({step.node, kControlPort}, step.cost.scratch_bytes, step.device);
    for (const uint32_t buffer : inputs_) {
      if (buffer == kNoBuffer) continue;
      // A function's result goes to its caller.
      if (node.role() != Role::kRetval) --references_[buffer];
      timeline_.buffers[buffer].last_step = now_;
    }
  }

  void Retain(Use use) {
    const Node& reader = graph_[use.reader];
    const Edge edge = reader.edges[use.slot];
    const uint32_t step = step_of_[use.reader];
    if (edge.port == kControlPort || step == kNoStep || step < now_ || reader.role() == Role::kFeed)
      return;
    if (const uint32_t buffer = BufferOf(edge); buffer != kNoBuffer) ++references_[buffer];
  }

  uint32_t BufferOf(Output tensor) const {
    const uint32_t step = step_of_[tensor.node];
    if (step >= first_output_.size() ||
        std::cmp_greater_equal(tensor.port, graph_[tensor.node].output_count()))
      return kNoBuffer;
    return buffer_of_[first_output_[step] + tensor.port];
  }

  uint32_t PlaceOutput(const Step& step, Output tensor) {
    const uint32_t flags = step.cost.flags;
    const double bytes = BytesOf(*shapes_.Peek(tensor), graph_.TypeOf(tensor));
    if (bytes >= kMaxBytes) timeline_.is_inaccurate = true;
    if ((flags & GRAPNEL_COST_PERSISTENT) != 0) {
      int64_t& total = timeline_.devices[step.device].persistent_bytes;
      total = Clamped(static_cast<double>(total) + PersistentBytes(tensor));
      return kNoBuffer;
    }
    if ((flags & (GRAPNEL_COST_VIEW | GRAPNEL_COST_VIEW_EACH)) != 0) {
      const size_t slot = (flags & GRAPNEL_COST_VIEW_EACH) != 0 ? tensor.port : 0;
      return slot < inputs_.size() ? inputs_[slot] : kNoBuffer;
    }
    if (bytes == 0) return kNoBuffer;
    if ((flags & GRAPNEL_COST_IN_PLACE) != 0 && tensor.port == 0)
      TakeOverInput(tensor, bytes, step.device);
    // The host is always the first device.
    return Allocate(tensor, bytes, (flags & GRAPNEL_COST_TO_HOST) != 0 ? 0 : step.device);
  }

  // A resource variable counts once, at its handle, however often and wherever it is read.
  double PersistentBytes(Output tensor) const {
    const Node& node = graph_[tensor.node];
    const Facts& facts = *shapes_.Peek(tensor);
    if (std::ranges::count(node.typing->inputs, GRAPNEL_DT_RESOURCE) > 0) return 0;
    const AttrValue* type = facts.held != nullptr ? node.attr("dtype") : nullptr;
    return type != nullptr ? BytesOf(*facts.held, static_cast<DType>(type->number()))
                           : BytesOf(facts, graph_.TypeOf(tensor));
  }

  void TakeOverInput(Output tensor, double bytes, uint32_t device) {
    for (const uint32_t index : inputs_) {
      if (index == kNoBuffer || references_[index] != 1) continue;
      Buffer& buffer = timeline_.buffers[index];
      if (buffer.bytes == Clamped(bytes) && buffer.device == device &&
          graph_.TypeOf(buffer.tensor) == graph_.TypeOf(tensor)) {
        buffer.is_taken_over = true;
        return;
      }
    }
  }

  uint32_t Allocate(Output tensor, double bytes, uint32_t device) {
    timeline_.buffers.push_back({tensor, Clamped(bytes), device, now_, now_});
    references_.push_back(0);
    return references_.size() - 1;
  }

  const Inference& shapes_;
  const Graph& graph_;
  const std::vector<uint32_t>& step_of_;
  Timeline& timeline_;
  uint32_t now_ = 0;
  // The outputs of step s are at `first_output_[s]` and on in `buffer_of_`.
  std::vector<uint32_t> first_output_;
  std::vector<uint32_t> buffer_of_;
  std::vector<uint32_t> references_;
  std::vector<uint32_t> inputs_;
};

}  // namespace

double BytesOf(const Facts& facts, DType type) {
  auto bytes = static_cast<double>(grapnel_dtype_size(type));
  for (const grapnel_dim size : facts.sizes) {
    if (IsKnown(size)) bytes = std::min(bytes * static_cast<double>(size), kMaxBytes);
  }
  return bytes;
}

std::vector<int64_t> Timeline::MemoryCurve(uint32_t device) const {
  // Wide enough that no sum of buffers wraps.
  __extension__ using Wide = __int128;
  std::vector<Wide> changes(steps.size() + 1);
  for (const Buffer& buffer : buffers) {
    if (buffer.device != device) continue;
    changes[buffer.first_step] += buffer.bytes;
    changes[buffer.last_step + 1 - buffer.is_taken_over] -= buffer.bytes;
  }
  std::vector<int64_t> curve(steps.size());
  Wide held = 0;
  for (size_t step = 0; step < curve.size(); ++step) {
    held += changes[step];
    curve[step] = static_cast<int64_t>(std::min(held, static_cast<Wide>(kMaxBytes)));
  }
  return curve;
}

uint32_t Timeline::FullestDevice() const {
  return std::ranges::max_element(devices, {}, &DeviceUse::peak_bytes) - devices.begin();
}

void TraceMemory(const Inference& shapes, const std::vector<uint32_t>& step_of,
                 Timeline& timeline) {
  MemoryTracer(shapes, step_of, timeline).Run();
  for (uint32_t device = 0; device < timeline.devices.size() && !timeline.steps.empty(); ++device) {
    const std::vector<int64_t> curve = timeline.MemoryCurve(device);
    const auto peak = std::ranges::max_element(curve);
    timeline.devices[device].peak_bytes = *peak;
    timeline.devices[device].peak_step = peak - curve.begin();
    timeline.is_inaccurate |= *peak == Clamped(kMaxBytes);
  }
}

}  // namespace grapnel::host
