#pragma once

// The interface between Offramp and a delegate, in C. docs/writing-a-delegate.md is its manual, and lists the ops.
//
// Whatever a call is given lasts only until it returns. A device and what it has compiled get one call at a time,
// though from any thread. Later versions add only functions and fields at the end of a struct, and keep serving this
// one.

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OFFRAMP_DELEGATE_VERSION 1

/// The element types that a delegate can meet, with the values of `offramp::DType`.
enum {
  OFFRAMP_FLOAT32 = 0,
  OFFRAMP_FLOAT64 = 1,
  OFFRAMP_FLOAT16 = 2,
  OFFRAMP_BFLOAT16 = 3,
  OFFRAMP_INT8 = 4,
  OFFRAMP_INT16 = 5,
  OFFRAMP_INT32 = 6,
  OFFRAMP_INT64 = 7,
  OFFRAMP_UINT8 = 8,
  OFFRAMP_UINT16 = 9,
  OFFRAMP_UINT32 = 10,
  OFFRAMP_UINT64 = 11,
  OFFRAMP_BOOL = 12,
};

/// Dense and row-major, with at least one axis and one element.
typedef struct offramp_graph_tensor {
  /// Counts from 0 within its graph.
  int64_t id;
  int32_t dtype;
  size_t rank;
  const int64_t* shape;
  /// A constant's elements, aligned for their type. Otherwise null.
  const void* data;
  /// An element stands for (element - zero point) * scale. There are no scales, one, or one for each index of `axis`.
  size_t scale_count;
  const float* scales;
  const int32_t* zero_points;
  int64_t axis;
} offramp_graph_tensor;

/// One of `integers`, `reals` and `text` is set, unless it is an empty list. A scalar is a list of one.
typedef struct offramp_graph_parameter {
  const char* name;
  size_t count;
  const int64_t* integers;
  const double* reals;
  const char* text;
} offramp_graph_parameter;

typedef struct offramp_graph_node {
  /// From the model, so it may hold anything and need not be unique. For messages only: the cache's key omits it.
  const char* name;
  const char* op;
  /// An absent input is null.
  size_t input_count;
  const offramp_graph_tensor* const* inputs;
  size_t output_count;
  const offramp_graph_tensor* const* outputs;
  size_t parameter_count;
  const offramp_graph_parameter* const* parameters;
} offramp_graph_node;

/// The nodes are in an order in which they can run. Some node reads each input. Each output is listed once, is made by
/// a node, and may be read by others.
typedef struct offramp_graph {
  /// Letters, digits and underscores. Unique in its bundle.
  const char* name;
  size_t node_count;
  const offramp_graph_node* const* nodes;
  size_t input_count;
  const offramp_graph_tensor* const* inputs;
  size_t output_count;
  const offramp_graph_tensor* const* outputs;
} offramp_graph;

/// Graphs that are compiled together.
typedef struct offramp_bundle {
  /// 32 hexadecimal digits that stand for the graphs, their weights, the options and the device's identity.
  const char* key;
  size_t graph_count;
  const offramp_graph* const* graphs;
} offramp_bundle;

enum {
  /// Gives the images of windowed ops as [N, C, H, W].
  OFFRAMP_CHANNELS_FIRST = 1,
  /// The device may round floats to 16 bits, whatever their type.
  OFFRAMP_HALF_PRECISION = 2,
  /// The identity also stands for each option that compiling depends on, so a bundle's key leaves the options out.
  OFFRAMP_IDENTITY_HAS_OPTIONS = 4,
};

/// What a device wants of the graphs that it is given.
typedef struct offramp_traits {
  /// Names the hardware and the driver's version. It changes whenever what was compiled before may no longer serve.
  const char* identity;
  /// `1 << dtype` for each type that it takes. In place of one that is missing, Offramp gives it int32 for int64,
  /// float16 for float32, and uint8 for int8 that has one scale.
  uint64_t dtypes;
  uint64_t flags;
} offramp_traits;

/// A measurement that a driver has made.
typedef struct offramp_event {
  const char* name;
  /// The node's place in the graph that was run, or -1.
  int64_t node;
  double value;
  /// A node's time is in "us" or in "cycles". Other events may have any unit.
  const char* unit;
} offramp_event;

enum { OFFRAMP_LOG_ERROR, OFFRAMP_LOG_WARNING, OFFRAMP_LOG_INFO, OFFRAMP_LOG_DEBUG };

/// Offramp's side of one call. It copies what it is given.
typedef struct offramp_host {
  /// The last level that `log` lets through.
  int32_t log_level;
  /// This one may be kept, and called from any thread at any time.
  void (*log)(int32_t level, const char* message);
  /// Gives the reason for a status other than OFFRAMP_DELEGATE_OK, in words for the user.
  void (*explain)(const struct offramp_host* host, const char* reason);
  /// In `list_devices`. `problem` is null for a device that can be used.
  void (*add_device)(const struct offramp_host* host, const char* name, const char* problem);
  /// In `open`.
  void (*set_traits)(const struct offramp_host* host, const offramp_traits* traits);
  /// In `compile` and `load`: a folder for a driver that writes its own cache, which no other key shares. Null where
  /// nothing is to be cached.
  const char* (*cache_folder)(const struct offramp_host* host);
  /// In `save`: appends to the bytes that `load` will get.
  void (*write)(const struct offramp_host* host, const void* bytes, size_t size);
  /// In `compile`, `load` and `run`. The function is null while nobody listens.
  void (*add_event)(const struct offramp_host* host, const offramp_event* event);
} offramp_host;

enum {
  OFFRAMP_DELEGATE_OK = 0,
  /// Offramp falls back.
  OFFRAMP_DELEGATE_FAILED = 1,
  /// An option has a wrong value. That is an error for the user, even where the device is absent.
  OFFRAMP_DELEGATE_BAD_OPTION = 2,
  /// The process, and not the device, has run out of memory. The user gets an error, and nothing is held against the
  /// device.
  OFFRAMP_DELEGATE_OUT_OF_MEMORY = 3,
};

typedef struct offramp_option {
  const char* key;
  const char* value;
} offramp_option;

/// The elements of one input or output, aligned for their type. Inputs must not be written to.
typedef struct offramp_buffer {
  void* data;
  size_t size;
} offramp_buffer;

/// A device, and what is compiled on it, are pointers of the delegate's own.
typedef struct offramp_delegate {
  /// OFFRAMP_DELEGATE_VERSION.
  uint32_t version;
  const char* name;
  /// The keys of its options, with commas between. Offramp refuses any other.
  const char* option_keys;
  /// What its users should know, such as what it has been tested on. May be null.
  const char* note;

  int32_t (*list_devices)(const offramp_host* host, const offramp_option* options, size_t option_count);
  int32_t (*open)(const offramp_host* host, const offramp_option* options, size_t option_count, void** device);
  /// Comes after each `release`.
  void (*close)(void* device);

  /// Says whether the device takes a graph of one or a few nodes, and if not, why.
  int32_t (*check)(const offramp_host* host, void* device, const offramp_graph* graph);
  int32_t (*compile)(const offramp_host* host, void* device, const offramp_bundle* bundle, void** compiled);
  /// These two may be null. If `save` writes nothing, nothing is cached. If `load` fails, the bundle is compiled again.
  int32_t (*save)(const offramp_host* host, void* compiled);
  int32_t (*load)(const offramp_host* host, void* device, const offramp_bundle* bundle, const void* bytes, size_t size,
                  void** compiled);
  /// Runs the graph at that place in the bundle, with a buffer for each of its inputs and outputs.
  int32_t (*run)(const offramp_host* host, void* compiled, size_t graph, const offramp_buffer* inputs,
                 size_t input_count, const offramp_buffer* outputs, size_t output_count);
  void (*release)(void* compiled);
} offramp_delegate;

/// The one function that a plug-in exports.
__attribute__((visibility("default"))) const offramp_delegate* offramp_get_delegate(void);

#ifdef __cplusplus
}
#endif
