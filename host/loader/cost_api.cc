#include "host/analysis/candidates.h"
#include "host/analysis/memory.h"
#include "host/analysis/simulator.h"
#include "host/loader/session.h"

namespace grapnel::host {
namespace {

struct LentTimeline {
  grapnel_timeline view;
  std::vector<grapnel_step> steps;
  std::vector<grapnel_buffer> buffers;
  std::vector<grapnel_device_use> devices;
  std::vector<uint32_t> critical_path;
};

bool IsPass(grapnel_session* s) {
  if (s->pass == nullptr) s->Fail("asked for a cost, which only a pass may");
  return s->status.ok();
}

double Of(grapnel_session* s, grapnel_node handle, grapnel_work* work) {
  const NodeRef node = s->ReadNode(handle);
  if (!IsPass(s) || !node->alive) return 0;
  const NodeCost cost =
      Simulator(s->analysis).CostOf(s->analysis.ShapesInRun(*node.graph), node.id);
  const grapnel_work whole = {sizeof(whole),      cost.flags,      ToC(cost.family),
                              cost.operations,    cost.bytes_read, cost.bytes_written,
                              cost.scratch_bytes, cost.iterations};
  if (!WriteSized(whole, work)) s->Fail("gave no place for a cost");
  return cost.seconds;
}

const grapnel_timeline* Simulate(grapnel_session* s, grapnel_graph handle) {
  const Graph* graph = s->ReadGraph(handle);
  Timeline run = IsPass(s) ? Simulator(s->analysis).Run(*graph) : Timeline();
  const auto lent = std::make_shared<LentTimeline>();
  for (const Step& step : run.steps) {
    lent->steps.push_back(
        {HandleOf(*graph, step.node), step.device, step.cost.flags, step.start, step.finish});
  }
  for (const Buffer& buffer : run.buffers) {
    lent->buffers.push_back({{HandleOf(*graph, buffer.tensor.node), buffer.tensor.port},
                             buffer.bytes,
                             buffer.device,
                             buffer.first_step,
                             buffer.last_step,
                             buffer.is_taken_over});
  }
  for (const DeviceUse& use : run.devices) {
    lent->devices.push_back({ToC(Symbol(use.name)), use.device->is_accelerator(), use.peak_step,
                             use.peak_bytes, use.persistent_bytes, use.device->memory_bytes,
                             use.device->link_bytes_per_second});
  }
  lent->critical_path = std::move(run.critical_path);
  lent->view = {sizeof(grapnel_timeline),   run.is_inaccurate,         run.seconds,
                lent->steps.data(),         lent->steps.size(),        lent->buffers.data(),
                lent->buffers.size(),       lent->devices.data(),      lent->devices.size(),
                lent->critical_path.data(), lent->critical_path.size()};
  s->timeline = lent;
  return &lent->view;
}

double Transfer(grapnel_session* s, grapnel_output tensor, grapnel_string source,
                grapnel_string target) {
  const NodeRef node = s->ReadOutput(tensor);
  if (!IsPass(s) || !node->alive) return 0;
  const Machine& machine = s->analysis.machine();
  const Placement from(s->Text(source), machine);
  const Placement to(s->Text(target), machine);
  if (from.name == to.name) return 0;
  const Facts& facts = *s->analysis.ShapesOf(*node.graph).Of({node.id, tensor.port});
  return BytesOf(facts, node->output_type(tensor.port)) /
         machine.LinkRate(*from.device, *to.device);
}

double Measured(grapnel_session* s, grapnel_node handle, grapnel_string region,
                grapnel_string form) {
  const NodeRef node = s->ReadNode(handle);
  if (!IsPass(s) || !node->alive) return -1;
  const auto& regions = Placement(node->device, s->analysis.machine()).device->measured;
  const auto times = regions.find(s->Text(region));
  if (times == regions.end()) return -1;
  const auto time = times->second.find(s->Text(form));
  return time != times->second.end() ? time->second : -1;
}

int32_t WantsCandidates(grapnel_session* s) {
  return IsPass(s) && !s->pass->services.candidates.empty();
}

void AddCandidate(grapnel_session* s, grapnel_string region, grapnel_string form,
                  const grapnel_output* inputs, size_t input_count, const grapnel_output* outputs,
                  size_t output_count) {
  const Graph* graph = nullptr;
  const auto read = [&](std::span<const grapnel_output> handles) {
    std::vector<Output> tensors;
    for (const grapnel_output handle : handles) {
      const NodeRef node = s->ReadOutput(handle);
      if (node && graph == nullptr) graph = node.graph;
      if (node && (node.graph != graph || !node->alive))
        s->Fail("gave a candidate whose nodes are not live ones of one graph");
      tensors.push_back({node.id, handle.port});
    }
    return tensors;
  };
  const Candidate candidate = {s->Text(region), s->Text(form), read(s->List(inputs, input_count)),
                               read(s->List(outputs, output_count))};
  if (WantsCandidates(s) == 0 || candidate.outputs.empty()) return;
  s->status = WriteCandidate(candidate, s->analysis.ShapesOf(*graph), s->pass->services.candidates);
}

}  // namespace

const grapnel_cost_api kCostApi = {
    sizeof(grapnel_cost_api), Of, Simulate, Transfer, Measured, WantsCandidates, AddCandidate};

}  // namespace grapnel::host
