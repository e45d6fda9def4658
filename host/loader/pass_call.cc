#include "host/loader/pass_call.h"

#include "host/loader/crash_report.h"
#include "host/loader/session.h"

namespace grapnel::host {
namespace {

absl::Status CallOn(Analysis& analysis, PassCall& call, Editor& editor, const Graph& graph) {
  grapnel_session session = {analysis, analysis.model(), &call, &editor};
  if (!call.pass->is_model_pass) session.scope = &graph;
  {
    const InPlugin marker("pass", call.pass->name, *call.pass->plugin);
    call.pass->run(call.pass->state, &session, HandleOf(graph));
  }
  if (session.open_trials > 0) session.Fail("left a trial open");
  for (; session.open_trials > 0; --session.open_trials) analysis.model().journal().Commit();
  RETURN_IF_ERROR(analysis.handlers().TakeFailure());
  return session.status;
}

absl::Status CheckOutputs(const OpCall& call) {
  for (size_t port = 0; port < call.output_tensors.size(); ++port) {
    const TensorPtr& tensor = call.output_tensors[port];
    if (tensor && tensor->dtype == call.typing->outputs[port]) continue;
    return Error("gave no ", DTypeName(call.typing->outputs[port]), " tensor for output ", port);
  }
  return absl::OkStatus();
}

}  // namespace

const grapnel_host& HostTable() {
  static const grapnel_host kTable = {
      sizeof(grapnel_host), GRAPNEL_ABI_CURRENT, &kValueApi, &kGraphApi, &kEditApi,  &kModelApi,
      &kFactsApi,           &kCostApi,           &kCallApi,  &kRunApi,   &kTraitsApi};
  return kTable;
}

absl::StatusOr<bool> CallPass(Analysis& analysis, PassCall& call) {
  analysis.Refresh();
  Editor editor(analysis.structure());
  for (const Graph* graph : analysis.model().Graphs()) {
    if (!graph->data().is_opaque) RETURN_IF_ERROR(CallOn(analysis, call, editor, *graph));
    if (call.pass->is_model_pass) break;
  }
  return editor.Finish();
}

absl::StatusOr<bool> CallHandler(Analysis& analysis, const Handler& handler, size_t op,
                                 OpCall& call) {
  grapnel_session session = {.analysis = analysis, .model = analysis.model(), .call = &call};
  const InPlugin marker(HandlerKindName(handler.kind), handler.name, *handler.plugin);
  const bool answered = handler.run(handler.state, &session, op, call.work) != 0;
  if (answered) session.status.Update(CheckOutputs(call));
  if (session.status.ok()) return answered;
  return Error(HandlerKindName(handler.kind), " ", Quoted(handler.name), " (", handler.plugin->file,
               ") on ",
               call.inference != nullptr ? Describe(call.inference->graph(), call.node)
                                         : std::string(call.op.view()),
               ": ", session.status.message());
}

}  // namespace grapnel::host
