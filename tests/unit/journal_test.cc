// Random edits must be undone exactly, and must replay to the same graph in another model.

#include <gtest/gtest.h>

#include <random>

#include "host/formats/listing.h"
#include "host/graph/journal_codec.h"

namespace grapnel::host {
namespace {

constexpr std::string_view kGraph = R"(
  x = Placeholder() {dtype: float}
  w = Const() {value: float<2>[1, 2]}
  a = Mul(x, w)
  b = AddV2(a, a, ^w)
  c = AddN(a, b, x)
  function f {
    y = _Arg() {T: float, index: 0}
    r = _Retval(y) {index: 0}
  })";

std::unique_ptr<Model> Load() {
  auto model = std::make_unique<Model>(OpCatalog());
  EXPECT_TRUE(ReadListing(kGraph, *model).ok());
  return model;
}

// The edits need not make a valid graph. Edges only lead to older nodes, so that it can be listed.
void EditAtRandom(Model& model, std::mt19937& random, int edits) {
  Graph& graph = model.main();
  for (; edits > 0; --edits) {
    const NodeId id = 1 + random() % (graph.capacity() - 1);
    const NodeId source = random() % id;
    const std::string_view name = model.Save(Concat("n", random()));
    if (!graph[id].alive || !graph[source].alive) continue;
    const uint32_t choice = random() % 8;
    if (choice == 0) graph.Add({.name = name, .op = Symbol("NoOp")});
    if (choice == 1 && graph[id].uses.empty()) graph.Remove(id);
    if (choice == 2) graph.Rename(id, name);
    if (choice == 3) graph.AddControl(id, source);
    if (choice == 4) graph.RemoveControl(id, source);
    if (choice == 5 && graph[id].input_count > 0) graph.SetInput(id, 0, {source});
    if (choice == 6)
      graph.Edit(id, [&](NodeData& node) { node.attrs.Set(Symbol("_n"), AttrValue::Int(edits)); });
    if (choice == 7) model.AddFunction({.name = Symbol(name)});
  }
}

void ExpectIndicesRight(const Graph& graph) {
  size_t edges = 0;
  size_t uses = 0;
  size_t live = 0;
  for (NodeId id = 0; id < graph.capacity(); ++id) {
    const Node& node = graph[id];
    live += node.alive;
    edges += node.edges.size();
    uses += node.uses.size();
    EXPECT_TRUE(!node.alive || graph.Find(node.name) == id);
    for (uint32_t slot = 0; slot < node.edges.size(); ++slot) {
      EXPECT_EQ(graph[node.edges[slot].node].uses.at(node.edges[slot].use_index), (Use{id, slot}));
    }
  }
  EXPECT_EQ(edges, uses);
  EXPECT_EQ(graph.node_count(), live);
}

TEST(Journal, RollsBackNestedTransactions) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto model = Load();
    const std::string original = WriteListing(*model);
    model->journal().Begin();
    EditAtRandom(*model, random, 20);
    const std::string edited = WriteListing(*model);
    model->journal().Begin();
    EditAtRandom(*model, random, 20);
    if (seed % 2 == 0) {
      model->journal().Commit();
    } else {
      model->journal().Rollback();
      EXPECT_EQ(WriteListing(*model), edited);
    }
    EditAtRandom(*model, random, 20);
    ExpectIndicesRight(model->main());
    model->journal().Rollback();
    EXPECT_EQ(WriteListing(*model), original);
    ExpectIndicesRight(model->main());
  }
}

TEST(Journal, ReplaysInAnotherModel) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto child = Load();
    const auto parent = Load();
    child->journal().Begin();
    EditAtRandom(*child, random, 40);
    const std::string edits = EncodeEdits(*child).Flatten();
    parent->journal().Begin();
    ASSERT_TRUE(ReplayEdits(edits, *parent).ok());
    EXPECT_EQ(WriteListing(*parent), WriteListing(*child));
    ExpectIndicesRight(parent->main());
  }
}

TEST(Journal, UndoesADamagedReplay) {
  std::mt19937 random(1);
  const auto child = Load();
  child->journal().Begin();
  EditAtRandom(*child, random, 40);
  const std::string edits = EncodeEdits(*child).Flatten();
  const auto parent = Load();
  const std::string original = WriteListing(*parent);
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string damaged = edits;
    damaged[random() % damaged.size()] = static_cast<char>(random() % 24);
    parent->journal().Begin();
    refused += !ReplayEdits(damaged, *parent).ok();
    parent->journal().Rollback();
    ASSERT_EQ(WriteListing(*parent), original);
  }
  EXPECT_GT(refused, 0);
  ExpectIndicesRight(parent->main());
}

}  // namespace
}  // namespace grapnel::host
