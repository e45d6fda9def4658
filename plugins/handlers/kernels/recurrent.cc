// LSTM cells and layers that are one op.
#include "families.h"
#include "products.h"

namespace grapnel::kernels {
namespace {

// In the order of the outputs.
enum LstmResult { kInput, kCell, kForget, kOutput, kCandidate, kSquashed, kHidden, kLstmResults };

// A layer has the number of steps as a first input, and time as a first axis. Later steps are zero.
void Lstm(EvalCall call) {
  const bool is_layer = call.op() != "LSTMBlockCell";
  const auto input = [&](size_t slot) { return call.input(slot + is_layer); };
  const Array<const float> x = Load<float>(input(0), is_layer ? 3 : 2);
  const int64_t steps = is_layer ? LoadScalar<int64_t>(call.input(0)) : 1;
  const Array<const float> first_cell = Load<float>(input(1), 2);
  const int64_t batch = x.dim(-2);
  const int64_t width = x.dim(-1);
  const int64_t units = first_cell.dim(1);
  Expect(first_cell.dim(0) == batch && units > 0 && steps >= 0 && (!is_layer || steps <= x.dim(0)));
  const auto weights = LoadShaped<float>(input(3), {width + units, 4 * units});
  const auto bias = LoadShaped<float>(input(7), {4 * units});
  const bool peeps = call.attr("use_peephole").boolean();
  const auto peephole = [&](size_t slot) {
    return peeps ? LoadShaped<float>(input(slot), {units}).data : nullptr;
  };
  const float* const peepholes[] = {peephole(4), peephole(5), peephole(6)};
  const float forget_bias = call.attr("forget_bias").real();
  const float clip = call.attr("cell_clip").real();
  // The gates are input, candidate, forget and output, but version 2 swaps the middle two.
  const int64_t forget_gate = call.op() == "BlockLSTMV2" ? 1 : 2;
  Work({steps, batch, weights.size});

  std::array<Array<float>, kLstmResults> results;
  for (Array<float>& result : results) {
    result = Cleared<float>(Joined(x.tensor.dims().first(x.rank() - 1), {units}));
  }
  const Array<float> gates = New<float>({batch, 4 * units});
  const float* cell = first_cell.data;
  const float* hidden = LoadShaped<float>(input(2), {batch, units}).data;
  for (int64_t step = 0; step < steps; ++step) {
    for (int64_t row = 0; row < batch; ++row) std::ranges::copy(bias, &gates[row * bias.size]);
    const auto add = [&](const float* rows, int64_t depth, int64_t first_weight) {
      ForEachTile(1, {batch, depth, bias.size}, [&](const Tile& tile) {
        AddProduct(tile.size, Matrix<const float>{rows, depth}.From(tile.row, 0),
                   Matrix<const float>{weights.data, bias.size}.From(first_weight, tile.column),
                   Matrix<float>{gates.data, bias.size}.From(tile.row, tile.column));
      });
    };
    add(x.data + step * batch * width, width, 0);
    add(hidden, units, width);
    const int64_t first = step * batch * units;
    for (int64_t i = 0; i < batch * units; ++i) {
      const auto out = [&](LstmResult result) -> float& { return results[result][first + i]; };
      const auto sum = [&](int64_t gate) {
        return gates[(i / units * 4 + gate) * units + i % units];
      };
      const auto opening = [&](float total, int which, float state) {
        return 1 / (1 + std::exp(-total - (peeps ? state * peepholes[which][i % units] : 0)));
      };
      out(kInput) = opening(sum(0), 0, cell[i]);
      out(kForget) = opening(sum(forget_gate) + forget_bias, 1, cell[i]);
      out(kCandidate) = std::tanh(sum(3 - forget_gate));
      out(kCell) = out(kCandidate) * out(kInput) + cell[i] * out(kForget);
      if (clip > 0) out(kCell) = std::clamp(out(kCell), -clip, clip);
      out(kOutput) = opening(sum(3), 2, out(kCell));
      out(kSquashed) = std::tanh(out(kCell));
      out(kHidden) = out(kSquashed) * out(kOutput);
    }
    cell = results[kCell].data + first;
    hidden = results[kHidden].data + first;
  }
  for (size_t port = 0; port < results.size(); ++port) Give(call, port, results[port]);
}

constexpr EvalRule kRecurrentRules[] = {{"BlockLSTM BlockLSTMV2 LSTMBlockCell", Checked<Lstm>}};

}  // namespace

constinit const Evaluators kRecurrent = {"run_recurrent", "LSTM cells and layers that are one op.",
                                         kRecurrentRules};

}  // namespace grapnel::kernels
