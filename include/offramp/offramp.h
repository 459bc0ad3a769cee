#pragma once

// Offramp's C API, in C99. docs/c-api.md is its manual.
//
// A function that can fail returns null, or an error for the caller to free. It then sets its result to null.
// Whatever a function is given need last only until it returns, unless its comment says otherwise.
//
// Later releases add fields at the end of structs, so:
// - One that the caller fills in starts with `struct_size`. Zero it all, and set that to its `sizeof`. Zero is the
//   default of every field. Several are a plain array. In one alone, a size of 0 stands for the first release's.
// - One that Offramp hands out is reached only through pointers. It lasts as long as the result that it is part of.

#include <stddef.h>
#include <stdint.h>

#define OFFRAMP_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

// Errors

enum {
  /// The file is not a model, or breaks its format's rules.
  OFFRAMP_ERROR_INVALID_MODEL = 1,
  /// The model is valid, but uses something that Offramp, or this build of it, lacks.
  OFFRAMP_ERROR_UNSUPPORTED = 2,
  /// An argument, an input or an option does not fit.
  OFFRAMP_ERROR_INVALID_INPUT = 3,
  /// An accelerator or its driver failed.
  OFFRAMP_ERROR_DEVICE = 4,
  /// More memory or time is needed than there is, or the run was cancelled.
  OFFRAMP_ERROR_LIMIT = 5,
  /// A file could not be read or written.
  OFFRAMP_ERROR_IO = 6
};

typedef struct offramp_error {
  int32_t code;
  const char* message;
} offramp_error;

/// This, like each function that frees or closes, does nothing given null.
OFFRAMP_API void offramp_error_free(const offramp_error* error);

/// "0.1.0"
OFFRAMP_API const char* offramp_version(void);

// Element types

enum {
  OFFRAMP_DTYPE_FLOAT32 = 0,
  OFFRAMP_DTYPE_FLOAT64 = 1,
  OFFRAMP_DTYPE_FLOAT16 = 2,
  OFFRAMP_DTYPE_BFLOAT16 = 3,
  OFFRAMP_DTYPE_INT8 = 4,
  OFFRAMP_DTYPE_INT16 = 5,
  OFFRAMP_DTYPE_INT32 = 6,
  OFFRAMP_DTYPE_INT64 = 7,
  OFFRAMP_DTYPE_UINT8 = 8,
  OFFRAMP_DTYPE_UINT16 = 9,
  OFFRAMP_DTYPE_UINT32 = 10,
  OFFRAMP_DTYPE_UINT64 = 11,
  OFFRAMP_DTYPE_BOOL = 12,
  OFFRAMP_DTYPE_FLOAT8_E4M3FN = 13,
  OFFRAMP_DTYPE_FLOAT8_E4M3FNUZ = 14,
  OFFRAMP_DTYPE_FLOAT8_E5M2 = 15,
  OFFRAMP_DTYPE_FLOAT8_E5M2FNUZ = 16,
  OFFRAMP_DTYPE_FLOAT8_E8M0FNU = 17,
  /// This and the next four are packed, with the first element in the low bits of a byte and no gap between rows.
  OFFRAMP_DTYPE_FLOAT4_E2M1FN = 18,
  OFFRAMP_DTYPE_INT4 = 19,
  OFFRAMP_DTYPE_UINT4 = 20,
  OFFRAMP_DTYPE_INT2 = 21,
  OFFRAMP_DTYPE_UINT2 = 22,
  OFFRAMP_DTYPE_COMPLEX64 = 23
};

/// "float32", "bool", "int4". Null for an unknown type.
OFFRAMP_API const char* offramp_dtype_name(int32_t dtype);
/// The size of one element, in bits. 0 for an unknown type.
OFFRAMP_API int32_t offramp_bit_width(int32_t dtype);

/// Lists, unlike their items, never gain fields.
typedef struct offramp_strings {
  size_t count;
  const char* const* items;
} offramp_strings;

// Opening

/// A compiled model. Several threads may call it at once, but none while it is being closed.
typedef struct offramp_session offramp_session;

enum {
  /// `path` is mapped, and must not be overwritten in place while the session lives.
  OFFRAMP_SOURCE_PATH = 0,
  /// `size` bytes at `bytes` are copied.
  OFFRAMP_SOURCE_BYTES = 1,
  /// `size` bytes at `bytes` are read in place, and must outlive the session.
  OFFRAMP_SOURCE_BORROWED_BYTES = 2,
  /// `size` bytes of `descriptor` from `offset` on are mapped, or with a `size` of 0 all the rest. The descriptor stays
  /// the caller's, and may be closed at once.
  OFFRAMP_SOURCE_FILE_RANGE = 3
};

typedef struct offramp_model {
  size_t struct_size;
  /// The name of the entry that it is to be. It may be null where there is only one model.
  const char* entry;
  int32_t source;
  int32_t descriptor;
  const char* path;
  const void* bytes;
  uint64_t offset;
  uint64_t size;
} offramp_model;

/// An output that is fed to an input in the next run. The session keeps it to itself, and starts it at zeros.
typedef struct offramp_state {
  size_t struct_size;
  const char* output;
  const char* input;
} offramp_state;

/// A measurement that a device's driver has made.
typedef struct offramp_device_event {
  const char* device;
  const char* name;
  double value;
  /// Such as "us" or "cycles".
  const char* unit;
  /// The step that it is about, or null where it is about a whole region.
  const char* node;
  offramp_strings sources;
} offramp_device_event;

enum {
  /// Greedy or, with the delegate "auto", measured.
  OFFRAMP_PLACEMENT_DEFAULT = 0,
  /// A delegate gets all that it takes.
  OFFRAMP_PLACEMENT_GREEDY = 1,
  /// It gets only what runs fastest there.
  OFFRAMP_PLACEMENT_MEASURED = 2
};

enum {
  /// Off or, with the delegate "auto", on.
  OFFRAMP_VERIFY_DEFAULT = 0,
  /// Checks each region against the CPU on its first run, and moves the nodes that it gets wrong.
  OFFRAMP_VERIFY_ON = 1,
  OFFRAMP_VERIFY_OFF = 2
};

typedef struct offramp_session_options {
  size_t struct_size;
  /// 0 means the cores that this process may use, less a phone's little ones.
  int64_t threads;
  size_t state_count;
  const offramp_state* state;
  /// In order of preference. Each is "name:key=value,key=value", with the path of a plug-in allowed as the name.
  /// "auto" stands for each built-in one that finds a device.
  offramp_strings delegates;
  /// Unless 0, it is an error for a delegate to fail, or for the CPU to do more than move or convert data.
  int64_t no_fallback;
  /// Where compiled regions, measurements and verdicts are kept. Null for nowhere.
  const char* cache_dir;
  /// Gets each event of each driver, on the thread that compiles or runs, for as long as the session lives. The event
  /// lasts until it returns. It must not call the session.
  void (*tracer)(void* context, const offramp_device_event* event);
  void* tracer_context;
  // The rest are read only if `struct_size` is set.
  /// The relative error that a region may have. 0 for one that suits its precision.
  double tolerance;
  /// The seconds after which a call to an isolated driver counts as a hang. 0 for limits that suit each kind of call.
  double driver_timeout;
  /// An OFFRAMP_PLACEMENT_ value.
  int32_t placement;
  /// An OFFRAMP_VERIFY_ value. A `tolerance` or `verify_every` turns it on in any case.
  int32_t verify;
  /// Checks again on every Nth run. 0 for never.
  int32_t verify_every;
  /// Unless 0, the drivers run in a child process, so that one that crashes or hangs does no harm.
  int32_t isolate;
  /// The bytes that it may hold at once, while it opens too. 0 for the machine's memory. Mapped files, a driver's own
  /// memory and the outputs of earlier runs do not count.
  uint64_t memory_limit;
  /// Asked every tenth of a second by a thread that opens, compiles or runs. Unless it returns 0, that call fails with
  /// OFFRAMP_ERROR_LIMIT. It must not call the session.
  int32_t (*interrupted)(void* context);
  void* interrupted_context;
} offramp_session_options;

/// Weights that are equal in several models are kept once, but for those of separate .ofr files.
/// Here and below, `options` may be null.
OFFRAMP_API offramp_error* offramp_session_open(const offramp_model* models, size_t model_count,
                                                const offramp_session_options* options, offramp_session** session);
OFFRAMP_API void offramp_session_close(offramp_session* session);

// What a session is. These results belong to the session.

/// An integer stands for (integer - zero point) * scale.
typedef struct offramp_quantization {
  /// One for the whole tensor, or one for each index along `axis`.
  size_t count;
  const float* scales;
  const int64_t* zero_points;
  int64_t axis;
} offramp_quantization;

typedef struct offramp_tensor_info {
  const char* name;
  /// The name that a TFLite signature has for it, or null.
  const char* alias;
  int32_t dtype;
  /// Whether it is a list of tensors. Its rank is then 0.
  int32_t sequence;
  /// Whether it may be absent.
  int32_t optional;
  size_t rank;
  /// -1 for a size that is known only when the model runs.
  const int64_t* shape;
  /// The name of each such size, and null for the others.
  const char* const* dimension_names;
  /// May be null.
  const offramp_quantization* quantization;
} offramp_tensor_info;

typedef struct offramp_tensor_infos {
  size_t count;
  const offramp_tensor_info* const* items;
} offramp_tensor_infos;

/// One of the functions of a model.
typedef struct offramp_entry {
  const char* name;
  offramp_tensor_infos inputs;
  offramp_tensor_infos outputs;
} offramp_entry;

typedef struct offramp_entries {
  size_t count;
  const offramp_entry* const* items;
} offramp_entries;

/// What an .ofr file says of itself.
typedef struct offramp_compiled_info {
  int32_t format_version;
  /// The version of Offramp that wrote it.
  const char* release;
  /// The instruction set that its weights are packed for.
  const char* target;
  /// Those that it has compiled regions for.
  offramp_strings delegates;
} offramp_compiled_info;

typedef struct offramp_compiled_infos {
  size_t count;
  const offramp_compiled_info* const* items;
} offramp_compiled_infos;

OFFRAMP_API offramp_error* offramp_session_entries(const offramp_session* session, const offramp_entries** entries);
/// These two are of the first entry.
OFFRAMP_API offramp_error* offramp_session_inputs(const offramp_session* session, const offramp_tensor_infos** inputs);
OFFRAMP_API offramp_error* offramp_session_outputs(const offramp_session* session,
                                                   const offramp_tensor_infos** outputs);
/// One for each of its models that is an .ofr file.
OFFRAMP_API offramp_error* offramp_session_compiled_info(const offramp_session* session,
                                                         const offramp_compiled_infos** infos);
OFFRAMP_API offramp_error* offramp_session_threads(const offramp_session* session, int32_t* threads);
/// The kernels in use, as `OFFRAMP_ISA` spells them.
OFFRAMP_API offramp_error* offramp_session_instruction_set(const offramp_session* session, const char** name);

/// Reads all of each .ofr file, and fails unless its weights match their checksum.
OFFRAMP_API offramp_error* offramp_session_check_weights(const offramp_session* session);

// Running

/// A dense array in row-major order, which is read in place. An optional input that is absent is left out.
typedef struct offramp_input {
  size_t struct_size;
  /// Its name or its alias.
  const char* name;
  int32_t dtype;
  /// Unless 0, it is the list `items`, whose names are not read, and has no type, shape or data of its own.
  int32_t sequence;
  size_t rank;
  const int64_t* shape;
  const void* data;
  /// Just what the type and the shape take.
  size_t byte_size;
  size_t item_count;
  const struct offramp_input* items;
} offramp_input;

/// Memory of the caller's own, for an output to be written to. It may be larger than the output.
typedef struct offramp_output_buffer {
  size_t struct_size;
  const char* name;
  void* data;
  size_t byte_size;
} offramp_output_buffer;

/// A flag that any thread may set. It must outlive the runs that it is given to.
typedef struct offramp_cancellation offramp_cancellation;

OFFRAMP_API offramp_error* offramp_cancellation_create(offramp_cancellation** cancellation);
/// While `cancelled` is not 0, each run that has this flag soon fails with OFFRAMP_ERROR_LIMIT.
OFFRAMP_API offramp_error* offramp_cancellation_set(offramp_cancellation* cancellation, int32_t cancelled);
OFFRAMP_API void offramp_cancellation_free(offramp_cancellation* cancellation);

typedef struct offramp_run_options {
  size_t struct_size;
  /// Null for the first.
  const char* entry;
  /// For any of the outputs but sequences. The others get memory from Offramp.
  size_t output_count;
  const offramp_output_buffer* outputs;
  const offramp_cancellation* cancel;
  // The rest are read only if `struct_size` is set.
  /// Unless 0, the inputs are made up: with `verify`, regions are checked on them, and again on the first real ones.
  size_t warm_up;
  /// The seconds after which the run ends as if cancelled. 0 for never.
  double timeout;
} offramp_run_options;

typedef struct offramp_outputs {
  size_t count;
  const struct offramp_output* const* items;
} offramp_outputs;

typedef struct offramp_output {
  /// Empty for an item of a sequence.
  const char* name;
  /// 0 for an optional output that is absent. It then has only a name.
  int32_t present;
  /// Unless 0, it is the list `items`, and has no type, shape or data of its own.
  int32_t sequence;
  int32_t dtype;
  size_t rank;
  const int64_t* shape;
  /// In the caller's buffer, if it was given one and has any elements.
  const void* data;
  size_t byte_size;
  offramp_outputs items;
} offramp_output;

/// Takes every input once, in any order. `*outputs` has all the outputs in the model's order, and may outlive the
/// session. `outputs` may be null where the buffers get all that is wanted. A run that fails leaves the state as it
/// was.
OFFRAMP_API offramp_error* offramp_session_run(const offramp_session* session, const offramp_input* inputs,
                                               size_t input_count, const offramp_run_options* options,
                                               const offramp_outputs** outputs);
OFFRAMP_API void offramp_outputs_free(const offramp_outputs* outputs);

/// Puts the state, and the model's own variables, back to their start.
OFFRAMP_API offramp_error* offramp_session_reset(offramp_session* session);

// Explaining. A number that is not known is -1, and such a text is null.

/// One step of a run.
typedef struct offramp_node_info {
  const char* name;
  const char* op;
  /// The nodes of the model file that this step stands for.
  offramp_strings sources;
  /// "cpu", or the name of a delegate.
  const char* device;
  /// A CPU step's algorithm, element type and layout.
  const char* kernel;
  /// Why it is on the CPU, if a delegate was asked for.
  const char* reason;
  /// A multiply-add counts as two.
  int64_t flops;
  double microseconds;
} offramp_node_info;

/// Nodes that a delegate runs as one.
typedef struct offramp_region_info {
  const char* device;
  offramp_strings nodes;
  /// Whether it came from `cache_dir` or from an .ofr file.
  int32_t cached;
  double microseconds;
  size_t event_count;
  const offramp_device_event* const* events;
  /// Against the CPU, once it has passed a check.
  double error;
} offramp_region_info;

typedef struct offramp_measured_time {
  /// "cpu", or the name of a delegate.
  const char* device;
  double microseconds;
} offramp_measured_time;

/// What measured placement has found for some nodes, run together.
typedef struct offramp_measurement {
  /// Empty where the whole model was timed. Its times are then for "cpu" and "placed".
  offramp_strings nodes;
  /// The CPU's comes first. A delegate's includes transfers and conversions.
  size_t time_count;
  const offramp_measured_time* const* times;
  /// The `device` of the time that was chosen.
  const char* chosen;
  /// Whether it came from `cache_dir`.
  int32_t cached;
} offramp_measurement;

typedef struct offramp_explanation {
  size_t node_count;
  const offramp_node_info* const* nodes;
  size_t region_count;
  const offramp_region_info* const* regions;
  size_t measurement_count;
  const offramp_measurement* const* measurements;
} offramp_explanation;

/// The steps of the latest run or, before any, of the shapes that the model declares. `entry` is null for the first.
OFFRAMP_API offramp_error* offramp_session_explain(const offramp_session* session, const char* entry,
                                                   const offramp_explanation** explanation);
/// Runs the model, once to warm up and once more to time each step. The state stays as it is.
OFFRAMP_API offramp_error* offramp_session_profile(const offramp_session* session, const offramp_input* inputs,
                                                   size_t input_count, const offramp_run_options* options,
                                                   const offramp_explanation** explanation);
OFFRAMP_API void offramp_explanation_free(const offramp_explanation* explanation);

/// The optimised program as text. For people: its form may change.
OFFRAMP_API offramp_error* offramp_session_graph_text(const offramp_session* session, const char** text);
OFFRAMP_API void offramp_text_free(const char* text);

// Devices

typedef struct offramp_device_info {
  const char* delegate;
  /// Empty where the delegate finds no device at all.
  const char* name;
  int32_t available;
  /// Why it is not available, or null.
  const char* reason;
  /// What the delegate's users should know, or null.
  const char* note;
} offramp_device_info;

typedef struct offramp_device_infos {
  size_t count;
  const offramp_device_info* const* items;
} offramp_device_infos;

/// The devices that these delegates find or, given none, that every built-in one finds.
OFFRAMP_API offramp_error* offramp_devices(const char* const* delegates, size_t delegate_count,
                                           const offramp_device_infos** devices);
OFFRAMP_API void offramp_device_infos_free(const offramp_device_infos* devices);

enum {
  OFFRAMP_OUTCOME_PASSED = 0,
  /// The delegate said that it does not take the case.
  OFFRAMP_OUTCOME_DECLINED = 1,
  /// It took the case, and then gave a wrong answer or could not run it.
  OFFRAMP_OUTCOME_FAILED = 2
};

/// One case of the op suite.
typedef struct offramp_op_test {
  const char* name;
  int32_t outcome;
  /// Against the CPU, or -1 where there is no answer.
  double error;
  /// Null if it passed.
  const char* reason;
} offramp_op_test;

typedef struct offramp_op_tests {
  size_t count;
  const offramp_op_test* const* items;
} offramp_op_tests;

/// Runs the op suite on a delegate, against the CPU.
OFFRAMP_API offramp_error* offramp_test_delegate(const char* delegate, const offramp_op_tests** tests);
OFFRAMP_API void offramp_op_tests_free(const offramp_op_tests* tests);

// Compiling

/// Fixes the sizes of an input.
typedef struct offramp_input_shape {
  size_t struct_size;
  /// Null for each entry that has the input. A shape for one entry goes before that.
  const char* entry;
  const char* input;
  size_t rank;
  const int64_t* shape;
} offramp_input_shape;

typedef struct offramp_compile_options {
  size_t struct_size;
  /// Regions are compiled for its delegates, and its state is kept in the file. May be null.
  const offramp_session_options* session;
  size_t shape_count;
  const offramp_input_shape* shapes;
  /// The instruction set to pack the weights for, as `OFFRAMP_ISA` spells it. Null for this machine's.
  const char* target;
} offramp_compile_options;

/// Writes an .ofr file at the path `output`, whole or not at all.
OFFRAMP_API offramp_error* offramp_compile(const offramp_model* models, size_t model_count, const char* output,
                                           const offramp_compile_options* options);

#ifdef __cplusplus
}
#endif
