/* Hands the host structs that are shorter and longer than its own, as a plugin of another ABI
 * version would. Whatever lies past a struct's size is poisoned. */
#include <stddef.h>
#include <string.h>

#include "grapnel/c/plugin.h"

enum { kPoison = 0xAB, kTail = 32 };

static const grapnel_host* host;

static grapnel_string Text(const char* text) { return (grapnel_string){text, strlen(text)}; }

/* `from` is a whole struct of `whole` bytes. `to` has room for that and the tail. */
static void* Resized(void* to, const void* from, size_t whole, size_t size) {
  const uint32_t stated = (uint32_t)size;
  memset(to, kPoison, whole + kTail);
  memcpy(to, from, size < whole ? size : whole);
  memcpy(to, &stated, sizeof(stated));
  return to;
}
#define ROOM(type)    \
  struct {            \
    type head;        \
    char tail[kTail]; \
  }

static void Expect(grapnel_session* session, int holds, const char* what) {
  if (!holds) host->run->fail(session, Text(what));
}

static void TryWork(grapnel_session* session, grapnel_node node, size_t size) {
  const grapnel_work none = {0};
  ROOM(grapnel_work) room;
  host->cost->of(session, node, Resized(&room, &none, sizeof(none), size));
  Expect(session, room.head.size == size && room.head.operations == 6, "the work was not filled");
  for (size_t at = size < sizeof(none) ? size : sizeof(none); at < sizeof(room); ++at) {
    Expect(session, ((unsigned char*)&room)[at] == kPoison, "the host wrote past a size");
  }
}

static void TryFacts(grapnel_session* session, size_t size) {
  const grapnel_dim dims[] = {0};
  const grapnel_facts whole = {
      .rank = 1, .dims = dims, .value_count = -1, .length = GRAPNEL_DIM_UNKNOWN};
  ROOM(grapnel_facts) room;
  const grapnel_facts* facts =
      host->facts->intern(session, Resized(&room, &whole, sizeof(whole), size));
  Expect(session, facts->rank == 1 && facts->value_count == -1 && facts->element == NULL,
         "the facts were misread");
}

static void TrySpec(grapnel_session* session, grapnel_graph graph, grapnel_node node, size_t size) {
  const grapnel_output input = {node, 0};
  const grapnel_node_spec whole = {0, Text("n"), Text("Neg"), 0, &input, 1, NULL, 0};
  ROOM(grapnel_node_spec) room;
  const grapnel_node added =
      host->edit->add(session, graph, Resized(&room, &whole, sizeof(whole), size));
  Expect(session, host->graph->input(session, added, 0).node == node, "the node was misread");
}

static void Run(const void* state, grapnel_session* session, grapnel_graph graph) {
  const grapnel_node node = host->graph->find(session, graph, Text("y"));
  Expect(session, state == NULL, "the state was read from past a size");
  Expect(session, host->run->option(session, 0).integer == 7, "the option was misread");
  TryWork(session, node, offsetof(grapnel_work, bytes_read));
  TryWork(session, node, sizeof(grapnel_work) + kTail);
  TryFacts(session, offsetof(grapnel_facts, values));
  TryFacts(session, sizeof(grapnel_facts) + kTail);
  TrySpec(session, graph, node, offsetof(grapnel_node_spec, attrs));
  TrySpec(session, graph, node, sizeof(grapnel_node_spec) + kTail);
}

static int32_t Cost(const void* state, grapnel_session* session, size_t op, grapnel_work* work) {
  (void)session, (void)op;
  work->operations = state == NULL ? 6 : 0;
  return 1;
}

const grapnel_plugin* grapnel_plugin_entry(const grapnel_host* host_table) {
  static ROOM(grapnel_option) option_room;
  static ROOM(grapnel_pass) pass_rooms[2];
  static ROOM(grapnel_handler) handler_room;
  static ROOM(grapnel_plugin) plugin_room;
  static const grapnel_option* options[1];
  static const grapnel_pass* passes[2];
  static const grapnel_handler* handlers[1];
  static const char* const kOps[] = {"Relu"};
  host = host_table;

  const grapnel_option option = {.type = GRAPNEL_OPTION_INT, .name = "n"};
  options[0] = Resized(&option_room, &option, sizeof(option), offsetof(grapnel_option, minimum));
  grapnel_pass pass = {0, GRAPNEL_SCOPE_GRAPH, "shorter", "", NULL, options, 1, Run, NULL};
  passes[0] = Resized(&pass_rooms[0], &pass, sizeof(pass), offsetof(grapnel_pass, state));
  pass.name = "longer";
  passes[1] = Resized(&pass_rooms[1], &pass, sizeof(pass), sizeof(pass) + kTail);
  const grapnel_handler handler = {0, GRAPNEL_COST_HANDLER, "shorter", "", kOps, 1, Cost, NULL};
  handlers[0] = Resized(&handler_room, &handler, sizeof(handler), offsetof(grapnel_handler, state));
  const grapnel_plugin plugin = {0, GRAPNEL_ABI(1, 0), "sizes", "1.0", passes, 2, handlers, 1};
  return Resized(&plugin_room, &plugin, sizeof(plugin), offsetof(grapnel_plugin, op_signatures));
}
