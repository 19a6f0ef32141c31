// A LiteRT delegate to test with. It declares only as much of LiteRT's C interface as it touches.
// Its option `mode` is "count" (take every operator, and count the runs), "decline", "fail", or the
// path of a library whose XNNPACK delegate is to stand in for it.
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

typedef struct {
  void *init, *free, *prepare;
  int (*invoke)(void*, void*);
  void* profiling_string;
  int builtin_code;
  const char* custom_name;
  int version;
  void* unused[8];  // room for the fields of later releases
} Registration;

typedef struct Context {
  size_t tensor_count;
  int (*get_plan)(struct Context*, void** nodes);
  void* unused[6];
  int (*replace_nodes)(struct Context*, Registration, const void* nodes, void* delegate);
} Context;

typedef struct Delegate {
  void* data;
  int (*prepare)(Context*, struct Delegate*);
  void* unused[8];
} Delegate;

int runs;

static int count(void* context, void* node) { return ++runs, 0; }
static int decline(Context* context, Delegate* delegate) { return 0; }
static int fail(Context* context, Delegate* delegate) { return 1; }

static int take_all(Context* context, Delegate* delegate) {
  void* nodes;
  const Registration kernel = {.invoke = count, .custom_name = "counter", .version = 1};
  return context->get_plan(context, &nodes) ||
         context->replace_nodes(context, kernel, nodes, delegate);
}

void* tflite_plugin_create_delegate(char** keys, char** values, size_t options,
                                    void (*report)(const char*)) {
  static Delegate counting = {0, take_all}, declining = {0, decline}, failing = {0, fail};
  if (options != 1 || strcmp(keys[0], "mode")) return report("no accelerator is plugged in"), NULL;
  if (!strcmp(values[0], "count")) return &counting;
  if (!strcmp(values[0], "decline")) return &declining;
  if (!strcmp(values[0], "fail")) return &failing;
  void* (*create)(void*) = dlsym(dlopen(values[0], RTLD_NOW), "TfLiteXNNPackDelegateCreate");
  return create(NULL);
}

void tflite_plugin_destroy_delegate(void* delegate) {}
