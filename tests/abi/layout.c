/* Pins the live headers for 64-bit targets. Shipped plugins have these numbers compiled in, so a
 * line is only ever added. A struct that opens with `size` may grow, and so has no SIZE line. */
#include <grapnel/c/plugin.h>

#define FIELD(type, field, offset, bytes)                                                   \
  _Static_assert(offsetof(type, field) == (offset) && sizeof(((type*)0)->field) == (bytes), \
                 #type "." #field " has moved")
#define SIZE(type, bytes) _Static_assert(sizeof(type) == (bytes), #type " has another size")
#define CONSTANT(name, value) _Static_assert((name) == (value), #name " has another value")

/* base.h */
SIZE(grapnel_graph, 4);
SIZE(grapnel_node, 8);
SIZE(grapnel_dtype, 4);
CONSTANT(GRAPNEL_DT_INVALID, 0);
CONSTANT(GRAPNEL_DT_FLOAT, 1);
CONSTANT(GRAPNEL_DT_DOUBLE, 2);
CONSTANT(GRAPNEL_DT_INT32, 3);
CONSTANT(GRAPNEL_DT_UINT8, 4);
CONSTANT(GRAPNEL_DT_INT16, 5);
CONSTANT(GRAPNEL_DT_INT8, 6);
CONSTANT(GRAPNEL_DT_STRING, 7);
CONSTANT(GRAPNEL_DT_COMPLEX64, 8);
CONSTANT(GRAPNEL_DT_INT64, 9);
CONSTANT(GRAPNEL_DT_BOOL, 10);
CONSTANT(GRAPNEL_DT_QINT8, 11);
CONSTANT(GRAPNEL_DT_QUINT8, 12);
CONSTANT(GRAPNEL_DT_QINT32, 13);
CONSTANT(GRAPNEL_DT_BFLOAT16, 14);
CONSTANT(GRAPNEL_DT_QINT16, 15);
CONSTANT(GRAPNEL_DT_QUINT16, 16);
CONSTANT(GRAPNEL_DT_UINT16, 17);
CONSTANT(GRAPNEL_DT_COMPLEX128, 18);
CONSTANT(GRAPNEL_DT_HALF, 19);
CONSTANT(GRAPNEL_DT_RESOURCE, 20);
CONSTANT(GRAPNEL_DT_VARIANT, 21);
CONSTANT(GRAPNEL_DT_UINT32, 22);
CONSTANT(GRAPNEL_DT_UINT64, 23);
CONSTANT(GRAPNEL_DT_REF, 100);
CONSTANT(GRAPNEL_ABI(1, 2), 0x10002);

FIELD(grapnel_string, data, 0, 8);
FIELD(grapnel_string, size, 8, 8);
SIZE(grapnel_string, 16);

FIELD(grapnel_output, node, 0, 8);
FIELD(grapnel_output, port, 8, 4);
SIZE(grapnel_output, 16);

/* value.h */
CONSTANT(GRAPNEL_ATTR_OTHER, 0);
CONSTANT(GRAPNEL_ATTR_INT, 1);
CONSTANT(GRAPNEL_ATTR_BOOL, 2);
CONSTANT(GRAPNEL_ATTR_TYPE, 3);
CONSTANT(GRAPNEL_ATTR_FLOAT, 4);
CONSTANT(GRAPNEL_ATTR_STRING, 5);
CONSTANT(GRAPNEL_ATTR_FUNCTION, 6);
CONSTANT(GRAPNEL_ATTR_SHAPE, 7);
CONSTANT(GRAPNEL_ATTR_TENSOR, 8);

FIELD(grapnel_tensor, size, 0, 4);
FIELD(grapnel_tensor, dtype, 4, 4);
FIELD(grapnel_tensor, self, 8, 8);
FIELD(grapnel_tensor, dims, 16, 8);
FIELD(grapnel_tensor, rank, 24, 8);
FIELD(grapnel_tensor, elements, 32, 8);
FIELD(grapnel_tensor, stored, 40, 8);
FIELD(grapnel_tensor, data, 48, 8);

FIELD(grapnel_shape, dims, 0, 8);
FIELD(grapnel_shape, rank, 8, 4);
SIZE(grapnel_shape, 16);

FIELD(grapnel_attr, size, 0, 4);
FIELD(grapnel_attr, kind, 4, 4);
FIELD(grapnel_attr, self, 8, 8);
FIELD(grapnel_attr, items, 16, 8);
FIELD(grapnel_attr, count, 24, 8);
FIELD(grapnel_attr, is_list, 32, 4);
FIELD(grapnel_attr, encoded, 40, 16);

FIELD(grapnel_named_attr, name, 0, 16);
FIELD(grapnel_named_attr, value, 16, 8);
SIZE(grapnel_named_attr, 24);

FIELD(grapnel_value_api, size, 0, 4);
FIELD(grapnel_value_api, new_tensor, 8, 8);
FIELD(grapnel_value_api, new_string_tensor, 16, 8);
FIELD(grapnel_value_api, reshape, 24, 8);
FIELD(grapnel_value_api, expand, 32, 8);
FIELD(grapnel_value_api, new_attr, 40, 8);
FIELD(grapnel_value_api, evaluate, 48, 8);
FIELD(grapnel_value_api, evaluate_node, 56, 8);
FIELD(grapnel_value_api, parallel_for, 64, 8);

/* graph.h */
CONSTANT(GRAPNEL_NODE_ALIVE, 1);
CONSTANT(GRAPNEL_NODE_KEPT, 2);
CONSTANT(GRAPNEL_NODE_PINNED, 4);
CONSTANT(GRAPNEL_NODE_PURE, 8);
CONSTANT(GRAPNEL_NODE_STATEFUL, 16);
CONSTANT(GRAPNEL_NODE_COMMUTATIVE, 32);
CONSTANT(GRAPNEL_NODE_OPAQUE, 64);
CONSTANT(GRAPNEL_NODE_CONTROL_FLOW, 128);
CONSTANT(GRAPNEL_NODE_PROTECTED, 256);
CONSTANT(GRAPNEL_NODE_CONTROL_OUTPUT, 512);
CONSTANT(GRAPNEL_NODE_CALLS, 1024);
CONSTANT(GRAPNEL_CONTROL, -1);
CONSTANT(GRAPNEL_ANY_OUTPUT, -2);

FIELD(grapnel_use, reader, 0, 8);
FIELD(grapnel_use, slot, 8, 4);
FIELD(grapnel_use, port, 12, 4);
SIZE(grapnel_use, 16);

FIELD(grapnel_graph_api, size, 0, 4);
FIELD(grapnel_graph_api, nodes, 8, 8);
FIELD(grapnel_graph_api, nodes_with_op, 16, 8);
FIELD(grapnel_graph_api, find, 24, 8);
FIELD(grapnel_graph_api, name, 32, 8);
FIELD(grapnel_graph_api, op, 40, 8);
FIELD(grapnel_graph_api, device, 48, 8);
FIELD(grapnel_graph_api, flags, 56, 8);
FIELD(grapnel_graph_api, input_count, 64, 8);
FIELD(grapnel_graph_api, input, 72, 8);
FIELD(grapnel_graph_api, control_inputs, 80, 8);
FIELD(grapnel_graph_api, output_count, 88, 8);
FIELD(grapnel_graph_api, output_type, 96, 8);
FIELD(grapnel_graph_api, is_kept, 104, 8);
FIELD(grapnel_graph_api, uses, 112, 8);
FIELD(grapnel_graph_api, attr, 120, 8);
FIELD(grapnel_graph_api, attrs, 128, 8);
FIELD(grapnel_graph_api, constant, 136, 8);
FIELD(grapnel_graph_api, is_guarded, 144, 8);
FIELD(grapnel_graph_api, frame, 152, 8);

/* edit.h */
FIELD(grapnel_node_spec, size, 0, 4);
FIELD(grapnel_node_spec, name, 8, 16);
FIELD(grapnel_node_spec, op, 24, 16);
FIELD(grapnel_node_spec, like, 40, 8);
FIELD(grapnel_node_spec, inputs, 48, 8);
FIELD(grapnel_node_spec, input_count, 56, 8);
FIELD(grapnel_node_spec, attrs, 64, 8);
FIELD(grapnel_node_spec, attr_count, 72, 8);

FIELD(grapnel_edit_api, size, 0, 4);
FIELD(grapnel_edit_api, add, 8, 8);
FIELD(grapnel_edit_api, replace, 16, 8);
FIELD(grapnel_edit_api, mutate, 24, 8);
FIELD(grapnel_edit_api, set_input, 32, 8);
FIELD(grapnel_edit_api, set_inputs, 40, 8);
FIELD(grapnel_edit_api, add_control_input, 48, 8);
FIELD(grapnel_edit_api, remove_control_input, 56, 8);
FIELD(grapnel_edit_api, anchor, 64, 8);
FIELD(grapnel_edit_api, set_attr, 72, 8);
FIELD(grapnel_edit_api, set_device, 80, 8);
FIELD(grapnel_edit_api, remove, 88, 8);
FIELD(grapnel_edit_api, begin_trial, 96, 8);
FIELD(grapnel_edit_api, end_trial, 104, 8);

/* model.h */
CONSTANT(GRAPNEL_MODEL_TRAINABLE, 1);
CONSTANT(GRAPNEL_MODEL_HAS_CHECKPOINT, 2);
CONSTANT(GRAPNEL_MODEL_LIVE, 16);
CONSTANT(GRAPNEL_FUNCTION_ALIVE, 1);
CONSTANT(GRAPNEL_FUNCTION_PINNED, 2);
CONSTANT(GRAPNEL_FUNCTION_OPAQUE, 4);
CONSTANT(GRAPNEL_FUNCTION_PURE, 8);
CONSTANT(GRAPNEL_FUNCTION_HAS_GRADIENT, 16);
CONSTANT(GRAPNEL_FUNCTION_MARKED_FOR_XLA, 32);
CONSTANT(GRAPNEL_ENTRY_SERVED, 1);
CONSTANT(GRAPNEL_ENTRY_INITIALIZER, 2);
CONSTANT(GRAPNEL_ENTRY_RESTORE, 3);
CONSTANT(GRAPNEL_PART_OBJECTS, 1);
CONSTANT(GRAPNEL_PART_COLLECTIONS, 2);
CONSTANT(GRAPNEL_PART_SAVER, 4);
CONSTANT(GRAPNEL_MAIN_GRAPH, 1);

FIELD(grapnel_model_api, size, 0, 4);
FIELD(grapnel_model_api, flags, 8, 8);
FIELD(grapnel_model_api, producer, 16, 8);
FIELD(grapnel_model_api, functions, 24, 8);
FIELD(grapnel_model_api, find_function, 32, 8);
FIELD(grapnel_model_api, function_name, 40, 8);
FIELD(grapnel_model_api, function_flags, 48, 8);
FIELD(grapnel_model_api, function_attrs, 56, 8);
FIELD(grapnel_model_api, callees, 64, 8);
FIELD(grapnel_model_api, add_function, 72, 8);
FIELD(grapnel_model_api, remove_function, 80, 8);
FIELD(grapnel_model_api, set_function_attr, 88, 8);
FIELD(grapnel_model_api, set_control_output, 96, 8);
FIELD(grapnel_model_api, entry_points, 104, 8);
FIELD(grapnel_model_api, detach, 112, 8);
FIELD(grapnel_model_api, checkpoint_size, 120, 8);
FIELD(grapnel_model_api, checkpoint_tensor, 128, 8);
FIELD(grapnel_model_api, variable_size, 136, 8);
FIELD(grapnel_model_api, variable_value, 144, 8);
FIELD(grapnel_model_api, set_variable_value, 152, 8);
FIELD(grapnel_model_api, limit_file, 160, 8);
FIELD(grapnel_model_api, result_error, 168, 8);
FIELD(grapnel_model_api, rename, 176, 8);
CONSTANT(GRAPNEL_MODEL_HAS_OBJECTS, 4);
CONSTANT(GRAPNEL_MODEL_NEEDS_OBJECTS, 8);
CONSTANT(GRAPNEL_MODEL_STALE_OBJECTS, 32);
CONSTANT(GRAPNEL_MODEL_RESOURCE_OBJECTS, 64);
CONSTANT(GRAPNEL_PART_LOCAL_VARIABLES, 8);
CONSTANT(GRAPNEL_PART_INITIALIZERS, 16);
CONSTANT(GRAPNEL_PART_DEBUG_INFO, 32);

/* facts.h */
SIZE(grapnel_dim, 8);
CONSTANT(GRAPNEL_MAX_FOLLOWED_VALUES, 64);
CONSTANT(GRAPNEL_DIM_UNKNOWN, -0x7FFFFFFFFFFFFFFF - 1);
CONSTANT(GRAPNEL_DIM_LAST_SYMBOL, -0x4000000000000000);

FIELD(grapnel_facts, size, 0, 4);
FIELD(grapnel_facts, rank, 4, 4);
FIELD(grapnel_facts, self, 8, 8);
FIELD(grapnel_facts, dims, 16, 8);
FIELD(grapnel_facts, values, 24, 8);
FIELD(grapnel_facts, value_count, 32, 4);
FIELD(grapnel_facts, is_unwritten, 36, 4);
FIELD(grapnel_facts, element, 40, 8);
FIELD(grapnel_facts, length, 48, 8);

FIELD(grapnel_facts_api, size, 0, 4);
FIELD(grapnel_facts_api, of, 8, 8);
FIELD(grapnel_facts_api, intern, 16, 8);
FIELD(grapnel_facts_api, join, 24, 8);

/* cost.h */
CONSTANT(GRAPNEL_COST_INACCURATE, 1);
CONSTANT(GRAPNEL_COST_PERSISTENT, 2);
CONSTANT(GRAPNEL_COST_VIEW, 4);
CONSTANT(GRAPNEL_COST_VIEW_EACH, 8);
CONSTANT(GRAPNEL_COST_IN_PLACE, 16);
CONSTANT(GRAPNEL_COST_TO_HOST, 32);
CONSTANT(GRAPNEL_COST_FROM_HOST, 64);
CONSTANT(GRAPNEL_COST_ONE_BRANCH, 128);

FIELD(grapnel_work, size, 0, 4);
FIELD(grapnel_work, flags, 4, 4);
FIELD(grapnel_work, family, 8, 16);
FIELD(grapnel_work, operations, 24, 8);
FIELD(grapnel_work, bytes_read, 32, 8);
FIELD(grapnel_work, bytes_written, 40, 8);
FIELD(grapnel_work, scratch_bytes, 48, 8);
FIELD(grapnel_work, iterations, 56, 8);

FIELD(grapnel_step, node, 0, 8);
FIELD(grapnel_step, device, 8, 4);
FIELD(grapnel_step, flags, 12, 4);
FIELD(grapnel_step, start, 16, 8);
FIELD(grapnel_step, finish, 24, 8);
SIZE(grapnel_step, 32);

FIELD(grapnel_buffer, output, 0, 16);
FIELD(grapnel_buffer, bytes, 16, 8);
FIELD(grapnel_buffer, device, 24, 4);
FIELD(grapnel_buffer, first_step, 28, 4);
FIELD(grapnel_buffer, last_step, 32, 4);
FIELD(grapnel_buffer, is_taken_over, 36, 4);
SIZE(grapnel_buffer, 40);

FIELD(grapnel_device_use, name, 0, 16);
FIELD(grapnel_device_use, is_accelerator, 16, 4);
FIELD(grapnel_device_use, peak_step, 20, 4);
FIELD(grapnel_device_use, peak_bytes, 24, 8);
FIELD(grapnel_device_use, persistent_bytes, 32, 8);
FIELD(grapnel_device_use, memory_bytes, 40, 8);
FIELD(grapnel_device_use, link_bytes_per_second, 48, 8);
SIZE(grapnel_device_use, 56);

FIELD(grapnel_timeline, size, 0, 4);
FIELD(grapnel_timeline, inaccurate, 4, 4);
FIELD(grapnel_timeline, seconds, 8, 8);
FIELD(grapnel_timeline, steps, 16, 8);
FIELD(grapnel_timeline, step_count, 24, 8);
FIELD(grapnel_timeline, buffers, 32, 8);
FIELD(grapnel_timeline, buffer_count, 40, 8);
FIELD(grapnel_timeline, devices, 48, 8);
FIELD(grapnel_timeline, device_count, 56, 8);
FIELD(grapnel_timeline, critical_path, 64, 8);
FIELD(grapnel_timeline, critical_path_length, 72, 8);

FIELD(grapnel_cost_api, size, 0, 4);
FIELD(grapnel_cost_api, of, 8, 8);
FIELD(grapnel_cost_api, simulate, 16, 8);
FIELD(grapnel_cost_api, transfer, 24, 8);
FIELD(grapnel_cost_api, measured, 32, 8);
FIELD(grapnel_cost_api, wants_candidates, 40, 8);
FIELD(grapnel_cost_api, add_candidate, 48, 8);
CONSTANT(GRAPNEL_COST_ABSORBED, 256);

/* call.h */
FIELD(grapnel_call_api, size, 0, 4);
FIELD(grapnel_call_api, op, 8, 8);
FIELD(grapnel_call_api, node, 16, 8);
FIELD(grapnel_call_api, attr, 24, 8);
FIELD(grapnel_call_api, input_count, 32, 8);
FIELD(grapnel_call_api, output_count, 40, 8);
FIELD(grapnel_call_api, input_type, 48, 8);
FIELD(grapnel_call_api, output_type, 56, 8);
FIELD(grapnel_call_api, input_tensor, 64, 8);
FIELD(grapnel_call_api, input_facts, 72, 8);
FIELD(grapnel_call_api, output_facts, 80, 8);
FIELD(grapnel_call_api, set_output_facts, 88, 8);
FIELD(grapnel_call_api, infer_function, 96, 8);
FIELD(grapnel_call_api, set_output_tensor, 104, 8);
FIELD(grapnel_call_api, charge_function, 112, 8);
FIELD(grapnel_call_api, reject, 120, 8);

/* run.h */
CONSTANT(GRAPNEL_OPTION_BOOL, 1);
CONSTANT(GRAPNEL_OPTION_INT, 2);
CONSTANT(GRAPNEL_OPTION_FLOAT, 3);
CONSTANT(GRAPNEL_OPTION_STRING, 4);
CONSTANT(GRAPNEL_OPTION_ENUM, 5);
CONSTANT(GRAPNEL_OPTION_PATH, 6);
CONSTANT(GRAPNEL_OPTION_LIST, 256);
CONSTANT(GRAPNEL_SEVERITY_NOTE, 1);
CONSTANT(GRAPNEL_SEVERITY_WARNING, 2);
CONSTANT(GRAPNEL_SEVERITY_ERROR, 3);

FIELD(grapnel_option_value, integer, 0, 8);
FIELD(grapnel_option_value, real, 8, 8);
FIELD(grapnel_option_value, text, 16, 16);
SIZE(grapnel_option_value, 32);

FIELD(grapnel_run_api, size, 0, 4);
FIELD(grapnel_run_api, option, 8, 8);
FIELD(grapnel_run_api, memory_limit, 16, 8);
FIELD(grapnel_run_api, count, 24, 8);
FIELD(grapnel_run_api, remark, 32, 8);
FIELD(grapnel_run_api, warn, 40, 8);
FIELD(grapnel_run_api, fail, 48, 8);
FIELD(grapnel_run_api, option_items, 56, 8);
FIELD(grapnel_run_api, report, 64, 8);
FIELD(grapnel_run_api, set_side_file, 72, 8);
FIELD(grapnel_run_api, refuse, 80, 8);

/* plugin.h */
CONSTANT(GRAPNEL_SCOPE_GRAPH, 1);
CONSTANT(GRAPNEL_SCOPE_MODEL, 2);
CONSTANT(GRAPNEL_SHAPE_FUNCTION, 1);
CONSTANT(GRAPNEL_EVALUATOR, 2);
CONSTANT(GRAPNEL_COST_HANDLER, 3);

CONSTANT(GRAPNEL_TRAIT_READS, 1);
CONSTANT(GRAPNEL_TRAIT_WRITES, 2);
CONSTANT(GRAPNEL_TRAIT_DRAWS, 4);
CONSTANT(GRAPNEL_TRAIT_CHECKS, 8);
CONSTANT(GRAPNEL_TRAIT_OVERWRITES, 16);
CONSTANT(GRAPNEL_TRAIT_REFERENCE, 32);
CONSTANT(GRAPNEL_TRAIT_FRESH, 64);
CONSTANT(GRAPNEL_TRAIT_VIEW, 128);
CONSTANT(GRAPNEL_TRAIT_ELEMENTWISE, 256);
CONSTANT(GRAPNEL_TRAIT_VARIABLE, 512);
CONSTANT(GRAPNEL_TRAIT_DATASET, 1024);
CONSTANT(GRAPNEL_TRAIT_CALLS, 2048);
CONSTANT(GRAPNEL_OBSTACLE_OPAQUE, 1);
CONSTANT(GRAPNEL_OBSTACLE_FED, 2);
CONSTANT(GRAPNEL_OBSTACLE_OVERWRITTEN, 4);
CONSTANT(GRAPNEL_OBSTACLE_PROTECTED, 8);
CONSTANT(GRAPNEL_OBSTACLE_GRADIENT, 16);
CONSTANT(GRAPNEL_OBSTACLE_CLUSTER, 32);
CONSTANT(GRAPNEL_OBSTACLE_PINNED, 64);
CONSTANT(GRAPNEL_OBSTACLE_KEPT, 128);

FIELD(grapnel_traits_api, size, 0, 4);
FIELD(grapnel_traits_api, of_node, 8, 8);
FIELD(grapnel_traits_api, of_op, 16, 8);
FIELD(grapnel_traits_api, nodes_with, 24, 8);
FIELD(grapnel_traits_api, allows, 32, 8);
FIELD(grapnel_traits_api, max_rank, 40, 8);
FIELD(grapnel_traits_api, is_supported, 48, 8);
FIELD(grapnel_traits_api, may_alias, 56, 8);
FIELD(grapnel_traits_api, may_change, 64, 8);
FIELD(grapnel_traits_api, changes_input, 72, 8);
FIELD(grapnel_traits_api, obstacles, 80, 8);
FIELD(grapnel_traits_api, explain, 88, 8);
FIELD(grapnel_traits_api, is_compiled, 96, 8);
FIELD(grapnel_traits_api, share_cluster, 104, 8);

FIELD(grapnel_host, size, 0, 4);
FIELD(grapnel_host, abi, 4, 4);
FIELD(grapnel_host, value, 8, 8);
FIELD(grapnel_host, graph, 16, 8);
FIELD(grapnel_host, edit, 24, 8);
FIELD(grapnel_host, model, 32, 8);
FIELD(grapnel_host, facts, 40, 8);
FIELD(grapnel_host, cost, 48, 8);
FIELD(grapnel_host, call, 56, 8);
FIELD(grapnel_host, run, 64, 8);
FIELD(grapnel_host, traits, 72, 8);

FIELD(grapnel_option, size, 0, 4);
FIELD(grapnel_option, type, 4, 4);
FIELD(grapnel_option, name, 8, 8);
FIELD(grapnel_option, summary, 16, 8);
FIELD(grapnel_option, default_value, 24, 32);
FIELD(grapnel_option, minimum, 56, 8);
FIELD(grapnel_option, maximum, 64, 8);
FIELD(grapnel_option, choices, 72, 8);
FIELD(grapnel_option, default_items, 80, 8);
FIELD(grapnel_option, default_item_count, 88, 8);

FIELD(grapnel_pass, size, 0, 4);
FIELD(grapnel_pass, scope, 4, 4);
FIELD(grapnel_pass, name, 8, 8);
FIELD(grapnel_pass, summary, 16, 8);
FIELD(grapnel_pass, gives_up, 24, 8);
FIELD(grapnel_pass, options, 32, 8);
FIELD(grapnel_pass, option_count, 40, 8);
FIELD(grapnel_pass, run, 48, 8);
FIELD(grapnel_pass, state, 56, 8);
FIELD(grapnel_pass, gives_up_parts, 64, 4);
CONSTANT(GRAPNEL_GIVES_UP_BITS, 1);
CONSTANT(GRAPNEL_GIVES_UP_VALUES, 2);
CONSTANT(GRAPNEL_GIVES_UP_EFFECTS, 4);
CONSTANT(GRAPNEL_GIVES_UP_INTERFACE, 8);
CONSTANT(GRAPNEL_GIVES_UP_ALL, 15);

FIELD(grapnel_handler, size, 0, 4);
FIELD(grapnel_handler, kind, 4, 4);
FIELD(grapnel_handler, name, 8, 8);
FIELD(grapnel_handler, summary, 16, 8);
FIELD(grapnel_handler, ops, 24, 8);
FIELD(grapnel_handler, op_count, 32, 8);
FIELD(grapnel_handler, run, 40, 8);
FIELD(grapnel_handler, state, 48, 8);

FIELD(grapnel_plugin, size, 0, 4);
FIELD(grapnel_plugin, abi_needed, 4, 4);
FIELD(grapnel_plugin, name, 8, 8);
FIELD(grapnel_plugin, version, 16, 8);
FIELD(grapnel_plugin, passes, 24, 8);
FIELD(grapnel_plugin, pass_count, 32, 8);
FIELD(grapnel_plugin, handlers, 40, 8);
FIELD(grapnel_plugin, handler_count, 48, 8);
FIELD(grapnel_plugin, op_signatures, 56, 8);
FIELD(grapnel_plugin, op_signature_count, 64, 8);
