/* The library that TensorFlow loads as a graph optimizer.
 *
 * TensorFlow brings a protobuf of its own, and once its symbols are global any other copy crashes.
 * So this file is plain C, and opens the library that holds grapnel with RTLD_DEEPBIND, which makes
 * that one prefer its own dependencies.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/bridge/bridge.h"

/* The layouts of version 0.0.1 of TensorFlow's graph optimizer API. */
typedef struct {
  void* data;
  size_t length;
  void (*release)(void* data, size_t length);
} Buffer;

typedef struct {
  size_t size;
  void* extension;
  void* (*create)(void);
  void (*optimize)(void* self, const Buffer* graph, const void* item, Buffer* result, void* status);
  void (*destroy)(void* self);
} Optimizer;

typedef struct {
  size_t size;
  void* extension;
  int32_t version[3];
  const char* device_type;
  void* configs;
  Optimizer* optimizer;
} Registration;

static void (*measure_preserved)(const void* item, int* count, size_t* bytes, void* status);
static void (*list_preserved)(const void* item, char** names, size_t* lengths, int count,
                              void* storage, size_t bytes, void* status);
static __typeof__(grapnel_bridge_optimize)* run_pipeline;

static void Release(void* data, size_t length) {
  (void)length;
  free(data);
}

static void Deliver(void* state, grapnel_string graph) {
  void* copy = malloc(graph.size + 1);
  if (copy != NULL)
    *(Buffer*)state = (Buffer){memcpy(copy, graph.data, graph.size), graph.size, Release};
}

static void RunOnItem(grapnel_string graph, const void* item, Buffer* result, void* status) {
  int count = 0;
  size_t bytes = 0;
  measure_preserved(item, &count, &bytes, status);
  char** names = (char**)calloc((size_t)count + 1, sizeof(char*));
  size_t* lengths = calloc((size_t)count + 1, sizeof(size_t));
  grapnel_string* preserved = calloc((size_t)count + 1, sizeof(grapnel_string));
  char* storage = malloc(bytes + 1);
  if (names != NULL && lengths != NULL && preserved != NULL && storage != NULL) {
    list_preserved(item, names, lengths, count, storage, bytes, status);
    for (int i = 0; i < count; ++i) preserved[i] = (grapnel_string){names[i], lengths[i]};
    run_pipeline(graph, preserved, (size_t)count, Deliver, result);
  }
  free(storage);
  free(preserved);
  free(lengths);
  free((void*)names);
}

static void Optimize(void* self, const Buffer* input, const void* item, Buffer* result,
                     void* status) {
  (void)self;
  const grapnel_string graph = {input->data, input->length};
  if (run_pipeline != NULL) RunOnItem(graph, item, result, status);
  if (result->data == NULL) Deliver(result, graph);
}

/* TensorFlow's symbols are not global, so they are looked up in the library that is loaded. */
static int Connect(void) {
  void* tensorflow = dlopen("libtensorflow_cc.so.2", RTLD_NOW | RTLD_NOLOAD);
  if (tensorflow == NULL) return 0;
  *(void**)&measure_preserved = dlsym(tensorflow, "TF_GetNodesToPreserveListSize");
  *(void**)&list_preserved = dlsym(tensorflow, "TF_GetNodesToPreserveList");

  /* This file may have been reached through a link in TensorFlow's folder of plugins. */
  Dl_info self;
  char own[PATH_MAX];
  char sibling[PATH_MAX + 32];
  if (measure_preserved == NULL || list_preserved == NULL ||
      dladdr((void*)&run_pipeline, &self) == 0 || realpath(self.dli_fname, own) == NULL) {
    return 0;
  }
  *strrchr(own, '/') = '\0';
  snprintf(sibling, sizeof(sibling), "%s/libgrapnel_bridge.so", own);
  void* bridge = dlopen(sibling, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  if (bridge != NULL) *(void**)&run_pipeline = dlsym(bridge, "grapnel_bridge_optimize");
  return run_pipeline != NULL;
}

__attribute__((visibility("default"))) void TF_InitGraph(Registration* registration, void* status) {
  (void)status;
  if (!Connect()) {
    const char* cause = dlerror();
    fprintf(stderr, "grapnel: warning: %s; graphs are left as they are\n",
            cause != NULL ? cause : "cannot reach TensorFlow's library or its own");
  }
  registration->device_type = "CPU";
  registration->optimizer->optimize = Optimize;
}
