#include "offramp/offramp.h"

#include <unistd.h>

#include <filesystem>

#include "capi/arguments.h"
#include "capi/results.h"
#include "support/onnx_writer.h"
#include "support/tensors.h"

namespace offramp::test {
namespace {

using Handle = std::unique_ptr<offramp_session, decltype(&offramp_session_close)>;
using Floats = std::vector<float>;

testing::AssertionResult is_error(int32_t code, std::string_view part, offramp_error* error) {
  const int32_t found = error ? error->code : 0;
  const std::string message = error ? error->message : "";
  offramp_error_free(error);
  if (found == code && message.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "code " << found << ": " << message;
}
testing::AssertionResult ok(offramp_error* error) { return is_error(0, "", error); }
testing::AssertionResult refused(std::string_view part, offramp_error* error) {
  return is_error(OFFRAMP_ERROR_INVALID_INPUT, part, error);
}

offramp_model model_of(const std::string& file, const char* entry = nullptr) {
  return {sizeof(offramp_model), entry, OFFRAMP_SOURCE_BYTES, 0, nullptr, file.data(), 0, file.size()};
}

Handle open(const std::vector<offramp_model>& models, const offramp_session_options& options = {}) {
  offramp_session* session = nullptr;
  EXPECT_TRUE(ok(offramp_session_open(models.data(), models.size(), &options, &session)));
  return {session, offramp_session_close};
}

std::string unary(const std::string& op, const Dimension& size = "n") {
  return write_onnx({{{"x", DType::float32, {size}}}, {}, {{op, {"x"}, {"y"}, {}, "only"}}, {"y"}});
}

constexpr int64_t kPair[] = {2};
constexpr float kValues[] = {1, -2};
constexpr offramp_input kX{sizeof(kX), "x", OFFRAMP_DTYPE_FLOAT32, 0, 1, kPair, kValues, sizeof(kValues)};

Floats floats_of(const offramp_output* output) {
  const auto* data = static_cast<const float*>(output->data);
  const size_t count = output->byte_size / sizeof(float);
  return {data, data + count};
}

Floats answer(const Handle& session, const char* entry = nullptr) {
  const offramp_run_options options{.entry = entry};
  const offramp_outputs* outputs = nullptr;
  EXPECT_TRUE(ok(offramp_session_run(session.get(), &kX, 1, &options, &outputs)));
  Floats values = outputs ? floats_of(outputs->items[0]) : Floats();
  offramp_outputs_free(outputs);
  return values;
}

TEST(CApi, OpensNamedModelsAndDescribesThem) {
  const Handle session = open({model_of(unary("Neg"), "minus"), model_of(unary("Abs", 2), "size")}, {.threads = 3});
  const offramp_entries* entries = nullptr;
  const offramp_tensor_infos* inputs = nullptr;
  const offramp_tensor_infos* outputs = nullptr;
  int32_t threads = 0;
  const char* isa = nullptr;
  ASSERT_TRUE(
      ok(offramp_session_entries(session.get(), &entries)) && ok(offramp_session_inputs(session.get(), &inputs)) &&
      ok(offramp_session_outputs(session.get(), &outputs)) && ok(offramp_session_threads(session.get(), &threads)) &&
      ok(offramp_session_instruction_set(session.get(), &isa)));
  ASSERT_EQ(entries->count, 2);
  EXPECT_STREQ(entries->items[1]->name, "size");
  EXPECT_EQ(entries->items[1]->inputs.items[0]->shape[0], 2);
  EXPECT_EQ(entries->items[1]->inputs.items[0]->dimension_names[0], nullptr);
  EXPECT_EQ(inputs->items[0]->shape[0], -1);
  EXPECT_STREQ(inputs->items[0]->dimension_names[0], "n");
  EXPECT_EQ(inputs->items[0]->quantization, nullptr);
  EXPECT_STREQ(outputs->items[0]->name, "y");
  EXPECT_EQ(threads, 3);
  const std::string file = unary("Neg");
  EXPECT_EQ(isa, Session(std::as_bytes(std::span(file))).instruction_set());
  EXPECT_EQ(answer(session), (Floats{-1, 2}));
  EXPECT_EQ(answer(session, "size"), (Floats{1, 2}));
}

TEST(CApi, ShowsQuantisationAndAliases) {
  const std::vector<Entry> entries{{"main", {{"x:0", DType::int8, {2}, Quantization{{0.5, 2}, {3, -4}, 1}, "x"}}}};
  capi::Storage storage;
  const offramp_tensor_info* info = capi::show_entries(entries, storage).items[0]->inputs.items[0];
  EXPECT_STREQ(info->alias, "x");
  EXPECT_STREQ(offramp_dtype_name(info->dtype), "int8");
  ASSERT_EQ(info->quantization->count, 2);
  EXPECT_EQ(info->quantization->scales[1], 2);
  EXPECT_EQ(info->quantization->zero_points[1], -4);
  EXPECT_EQ(info->quantization->axis, 1);
  EXPECT_EQ(offramp_bit_width(OFFRAMP_DTYPE_UINT4), 4);
  EXPECT_EQ(offramp_bit_width(-1), 0);
  EXPECT_EQ(offramp_dtype_name(OFFRAMP_DTYPE_COMPLEX64 + 1), nullptr);
}

TEST(CApi, PassesSequencesAndOptionals) {
  const std::string file = write_onnx({
      .inputs = {{.name = "list", .sequence = true}, {.name = "x", .shape = {2}, .optional = true}},
      .nodes = {{"Identity", {"list"}, {"same"}}, {"Identity", {"x"}, {"y"}}},
      .outputs = {"same", "y"},
  });
  const Handle session = open({model_of(file)});
  const offramp_tensor_infos* infos = nullptr;
  ASSERT_TRUE(ok(offramp_session_inputs(session.get(), &infos)));
  EXPECT_TRUE(infos->items[0]->sequence && !infos->items[0]->optional && infos->items[1]->optional);

  const offramp_input items[] = {kX, {sizeof(kX), nullptr, OFFRAMP_DTYPE_FLOAT32, 0, 0, nullptr, kValues + 1, 4}};
  const offramp_input inputs[] = {{sizeof(kX), "list", 0, 1, 0, nullptr, nullptr, 0, 2, items}, kX};
  for (const size_t count : {1, 2}) {
    // An output that is absent needs no room.
    float room[2];
    const offramp_output_buffer buffer{0, "y", room, count == 1 ? 0 : sizeof(room)};
    const offramp_run_options options{.output_count = 1, .outputs = &buffer};
    const offramp_outputs* outputs = nullptr;
    ASSERT_TRUE(ok(offramp_session_run(session.get(), inputs, count, &options, &outputs)));
    const offramp_outputs& same = outputs->items[0]->items;
    ASSERT_TRUE(outputs->items[0]->sequence && same.count == 2 && same.items[1]->rank == 0);
    EXPECT_EQ(floats_of(same.items[1]), Floats{-2});
    EXPECT_EQ(outputs->items[1]->present, count == 2);
    EXPECT_EQ(outputs->items[1]->data, count == 2 ? room : nullptr);
    offramp_outputs_free(outputs);
  }
  const offramp_output_buffer buffer{.name = "same"};
  const offramp_run_options options{.output_count = 1, .outputs = &buffer};
  EXPECT_TRUE(refused("which is a sequence", offramp_session_run(session.get(), inputs, 2, &options, nullptr)));
}

TEST(CApi, KeepsAndResetsState) {
  const std::string file = write_onnx({
      .inputs = {{"x", DType::float32, {2}}, {"sum", DType::float32, {2}}},
      .nodes = {{"Add", {"x", "sum"}, {"next"}}, {"Neg", {"next"}, {"y"}}},
      .outputs = {"y", "next"},
  });
  const offramp_state state{sizeof(state), "next", "sum"};
  const Handle session = open({model_of(file)}, {.state_count = 1, .state = &state});
  EXPECT_EQ(answer(session), (Floats{-1, 2}));
  EXPECT_EQ(answer(session), (Floats{-2, 4}));
  EXPECT_TRUE(ok(offramp_session_reset(session.get())));
  EXPECT_EQ(answer(session), (Floats{-1, 2}));
}

TEST(CApi, ExplainsAndProfiles) {
  const Handle session = open({model_of(unary("Neg"))});
  const offramp_explanation* before = nullptr;
  const offramp_explanation* timed = nullptr;
  const char* text = nullptr;
  ASSERT_TRUE(ok(offramp_session_explain(session.get(), nullptr, &before)));
  ASSERT_TRUE(ok(offramp_session_profile(session.get(), &kX, 1, nullptr, &timed)));
  ASSERT_TRUE(ok(offramp_session_graph_text(session.get(), &text)));
  ASSERT_TRUE(before->node_count == 1 && before->region_count == 0);
  EXPECT_STREQ(before->nodes[0]->sources.items[0], "only");
  EXPECT_STREQ(before->nodes[0]->device, "cpu");
  EXPECT_TRUE(!before->nodes[0]->kernel && before->nodes[0]->flops == -1 && before->nodes[0]->microseconds == -1);
  EXPECT_TRUE(timed->nodes[0]->kernel && timed->nodes[0]->flops >= 0 && timed->nodes[0]->microseconds >= 0);
  EXPECT_TRUE(std::string_view(text).ends_with("output y\n"));
  offramp_explanation_free(before);
  offramp_explanation_free(timed);
  offramp_text_free(text);
}

TEST(CApi, CompilesWithFixedShapes) {
  const std::string file = unary("Neg");
  const std::string path = testing::TempDir() + "capi_" + std::to_string(getpid()) + ".ofr";
  const offramp_model models[] = {model_of(file, "short"), model_of(file, "long")};
  const int64_t five = 5;
  const offramp_input_shape shapes[] = {{sizeof(shapes[0]), nullptr, "x", 1, kPair},
                                        {sizeof(shapes[0]), "long", "x", 1, &five}};
  const offramp_compile_options options{.shape_count = 2, .shapes = shapes};
  ASSERT_TRUE(ok(offramp_compile(models, 2, path.c_str(), &options)));
  const Handle session = open({{.path = path.c_str()}});
  std::filesystem::remove(path);
  const offramp_entries* entries = nullptr;
  ASSERT_TRUE(ok(offramp_session_entries(session.get(), &entries)));
  EXPECT_EQ(entries->items[0]->inputs.items[0]->shape[0], 2);
  EXPECT_EQ(entries->items[1]->inputs.items[0]->shape[0], 5);
  EXPECT_EQ(answer(session, "short"), (Floats{-1, 2}));
}

TEST(CApi, TakesOlderAndNewerStructs) {
  const std::string file = unary("Neg");
  const offramp_model model = model_of(file);
  offramp_session* unused = nullptr;
  struct {
    offramp_session_options known{.threads = 1, .no_fallback = 1};
    int64_t later = 0;
  } options;
  const auto open_with_size = [&](size_t size) {
    options.known.struct_size = size;
    offramp_error* error = offramp_session_open(&model, 1, &options.known, &unused);
    offramp_session_close(unused);
    return error;
  };
  EXPECT_TRUE(ok(open_with_size(offsetof(offramp_session_options, no_fallback))));
  EXPECT_TRUE(refused("fallback is off", open_with_size(0)));
  options.known.no_fallback = 0;
  EXPECT_TRUE(ok(open_with_size(sizeof(options))));
  options.later = 1;
  EXPECT_TRUE(ok(open_with_size(sizeof(options.known))));
  EXPECT_TRUE(is_error(OFFRAMP_ERROR_UNSUPPORTED, "newer than Offramp", open_with_size(sizeof(options))));
  EXPECT_TRUE(refused("struct_size is 3;", open_with_size(3)));
  EXPECT_TRUE(refused("struct_size is 1048576;", open_with_size(1 << 20)));

  // An array's items lie as far apart as the caller's struct is long.
  struct {
    offramp_model known;
    int64_t later = 0;
  } models[] = {{model_of(file, "a")}, {model_of(file, "b")}};
  models[0].known.struct_size = sizeof(models[0]);
  EXPECT_TRUE(refused("in item 1", offramp_session_open(&models[0].known, 2, nullptr, &unused)));
  models[1].known.struct_size = sizeof(models[0]);
  ASSERT_TRUE(ok(offramp_session_open(&models[0].known, 2, nullptr, &unused)));
  EXPECT_EQ(answer({unused, offramp_session_close}, "b"), (Floats{-1, 2}));
  models[0].known.struct_size = 0;
  EXPECT_TRUE(refused("struct_size is 0", offramp_session_open(&models[0].known, 2, nullptr, &unused)));
}

TEST(CApi, ReadsTheOptionsOfCheckedRuns) {
  offramp_session_options given{.struct_size = sizeof(given),
                                .tolerance = 0.25,
                                .driver_timeout = 1.5,
                                .placement = OFFRAMP_PLACEMENT_MEASURED,
                                .verify = OFFRAMP_VERIFY_ON,
                                .verify_every = 7,
                                .isolate = 1};
  const auto read = [&] {
    const SessionOptions options = capi::read_session_options(&given);
    return std::tuple(options.placement, options.verify, options.tolerance, options.verify_every, options.isolate,
                      options.driver_timeout);
  };
  EXPECT_EQ(read(), decltype(read())(PlacementRule::measured, true, 0.25, 7, true, 1.5));
  given.placement = OFFRAMP_PLACEMENT_GREEDY;
  given.verify = OFFRAMP_VERIFY_OFF;
  EXPECT_EQ(read(), decltype(read())(PlacementRule::greedy, false, 0.25, 7, true, 1.5));

  // In a program built before these fields, whatever follows its struct is not read.
  for (const size_t size : {size_t{0}, offsetof(offramp_session_options, tracer_context) + sizeof(void*)}) {
    given.struct_size = size;
    EXPECT_EQ(read(), decltype(read())());
  }
}

TEST(CApi, LimitsMemoryAndStopsARun) {
  // It would take minutes.
  const std::string file = write_onnx({
      .inputs = {{"x", DType::float32, {1, 1, "n", "n"}}},
      .nodes = {{"Conv", {"x", "x"}, {"y"}, {{"auto_pad", "SAME_UPPER"}}}},
      .outputs = {"y"},
  });
  const Floats ones(size_t{1000} * 1000, 1);
  const int64_t shape[] = {1, 1, 1000, 1000};
  const offramp_input x{sizeof(x), "x", OFFRAMP_DTYPE_FLOAT32, 0, 4, shape, ones.data(), ones.size() * sizeof(float)};
  const auto is_stopped = [&](std::string_view why, offramp_session_options options, double timeout) {
    options.struct_size = sizeof(options);
    const offramp_run_options run{.struct_size = sizeof(run), .timeout = timeout};
    return is_error(OFFRAMP_ERROR_LIMIT, why,
                    offramp_session_run(open({model_of(file)}, options).get(), &x, 1, &run, nullptr));
  };
  EXPECT_TRUE(is_stopped("timeout of 0.01 s", {}, 0.01));
  EXPECT_TRUE(is_stopped("memory_limit is 1000000 bytes", {.memory_limit = 1'000'000}, 0));
  int32_t answer = 1;
  const auto ask = [](void* context) { return *static_cast<int32_t*>(context); };
  EXPECT_TRUE(is_stopped("interrupted", {.interrupted = ask, .interrupted_context = &answer}, 0));
  answer = 0;
  EXPECT_TRUE(is_stopped("timeout", {.interrupted = ask, .interrupted_context = &answer}, 0.3));
}

TEST(CApi, ShowsCheckedErrorsAndMeasurements) {
  const Explanation explanation{.regions = {{.device = "qnn"}, {.device = "qnn", .error = 0.0}},
                                .measurements = {{{"a", "b"}, {{"cpu", 8}, {"qnn", 2}}, "qnn", true}}};
  capi::Storage storage;
  const offramp_explanation shown = capi::show_explanation(explanation, storage);
  EXPECT_EQ(shown.regions[0]->error, -1);
  EXPECT_EQ(shown.regions[1]->error, 0);
  ASSERT_EQ(shown.measurement_count, 1);
  const offramp_measurement& measurement = *shown.measurements[0];
  ASSERT_TRUE(measurement.nodes.count == 2 && measurement.time_count == 2 && measurement.cached);
  EXPECT_STREQ(measurement.nodes.items[1], "b");
  EXPECT_STREQ(measurement.times[0]->device, "cpu");
  EXPECT_EQ(measurement.times[1]->microseconds, 2);
  EXPECT_STREQ(measurement.chosen, "qnn");
}

TEST(CApi, RefusesNullsAndMisfits) {
  const std::string file = unary("Neg");
  const Handle session = open({model_of(file)});
  const auto run_with = [&](void (*change)(offramp_input&)) {
    offramp_input input = kX;
    change(input);
    return offramp_session_run(session.get(), &input, 1, nullptr, nullptr);
  };
  EXPECT_TRUE(refused("name is null", run_with([](offramp_input& x) { x.name = nullptr; })));
  EXPECT_TRUE(refused("the input x: shape is null", run_with([](offramp_input& x) { x.shape = nullptr; })));
  EXPECT_TRUE(refused("data is null", run_with([](offramp_input& x) { x.data = nullptr; })));
  EXPECT_TRUE(refused("dtype is 256", run_with([](offramp_input& x) { x.dtype = 256; })));
  EXPECT_TRUE(refused("byte_size is 4; float32[2] takes 8", run_with([](offramp_input& x) { x.byte_size = 4; })));
  EXPECT_TRUE(refused("items is null", run_with([](offramp_input& x) { x.item_count = x.sequence = 1; })));

  offramp_session* other = nullptr;
  const offramp_model model = model_of(file);
  const offramp_model twins[] = {model, model};
  const auto open_one = [&](offramp_model one, offramp_session_options options = {}) {
    return offramp_session_open(&one, 1, &options, &other);
  };
  EXPECT_TRUE(refused("path is null", open_one({})));
  EXPECT_TRUE(refused("bytes is null", open_one({.source = OFFRAMP_SOURCE_BORROWED_BYTES})));
  EXPECT_TRUE(refused("source is 4", open_one({.source = 4})));
  EXPECT_TRUE(refused("has an offset", open_one({.path = "a", .offset = 1})));
  EXPECT_TRUE(refused("delegates is null", open_one(model, {.delegates = {1}})));
  EXPECT_TRUE(refused("threads is 4294967297", open_one(model, {.threads = (int64_t{1} << 32) + 1})));
  EXPECT_TRUE(
      refused("placement is 3", open_one(model, {.struct_size = sizeof(offramp_session_options), .placement = 3})));
  EXPECT_TRUE(refused("verify is -1", open_one(model, {.struct_size = sizeof(offramp_session_options), .verify = -1})));
  EXPECT_TRUE(
      is_error(OFFRAMP_ERROR_IO, "descriptor -1", open_one({.source = OFFRAMP_SOURCE_FILE_RANGE, .descriptor = -1})));
  EXPECT_TRUE(refused("no entry name", offramp_session_open(twins, 2, nullptr, &other)));
  EXPECT_TRUE(refused("no model", offramp_session_open(nullptr, 0, nullptr, &other)));

  const offramp_entries* entries = nullptr;
  const offramp_op_tests* tests = nullptr;
  for (offramp_error* error :
       {offramp_session_open(nullptr, 1, nullptr, &other), offramp_session_open(&model, 1, nullptr, nullptr),
        offramp_session_entries(nullptr, &entries), offramp_session_entries(session.get(), nullptr),
        offramp_session_run(nullptr, &kX, 1, nullptr, nullptr),
        offramp_session_run(session.get(), nullptr, 1, nullptr, nullptr), offramp_session_reset(nullptr),
        offramp_session_check_weights(nullptr), offramp_cancellation_set(nullptr, 1),
        offramp_test_delegate(nullptr, &tests), offramp_compile(&model, 1, nullptr, nullptr)}) {
    EXPECT_TRUE(refused("is null", error));
  }
}

#ifdef OFFRAMP_FAULTY_PLUGIN
TEST(CApi, UsesDelegates) {
  const char* spec = OFFRAMP_FAULTY_PLUGIN ":times=us";
  const std::string cache = testing::TempDir() + "capi_cache_" + std::to_string(getpid());
  std::vector<std::string> events;
  const auto tracer = [](void* context, const offramp_device_event* event) {
    static_cast<std::vector<std::string>*>(context)->emplace_back(event->name);
  };
  for (const bool cached : {false, true}) {
    const Handle session =
        open({model_of(unary("Sin", 2))}, {0, 1, 0, nullptr, {1, &spec}, 1, cache.c_str(), tracer, &events});
    const offramp_explanation* profile = nullptr;
    ASSERT_TRUE(ok(offramp_session_profile(session.get(), &kX, 1, nullptr, &profile)));
    const offramp_region_info* region = profile->regions[0];
    EXPECT_STREQ(region->device, "faulty");
    EXPECT_EQ(region->cached, cached);
    EXPECT_STREQ(region->events[region->event_count - 1]->node, region->nodes.items[0]);
    EXPECT_EQ(events.back(), "time of sin");
    offramp_explanation_free(profile);
  }
  std::filesystem::remove_all(cache);
}

TEST(CApi, ListsAndTestsDevices) {
  const char* specs[] = {OFFRAMP_FAULTY_PLUGIN ":ops=sin", "./absent.so"};
  const offramp_device_infos* devices = nullptr;
  ASSERT_TRUE(ok(offramp_devices(specs, 2, &devices)));
  ASSERT_EQ(devices->count, 2);
  EXPECT_TRUE(devices->items[0]->available && !devices->items[0]->reason && devices->items[0]->note);
  EXPECT_TRUE(!devices->items[1]->available && devices->items[1]->reason);
  offramp_device_infos_free(devices);

  const offramp_op_tests* tests = nullptr;
  EXPECT_TRUE(is_error(OFFRAMP_ERROR_DEVICE, "absent.so", offramp_test_delegate(specs[1], &tests)));
  ASSERT_TRUE(ok(offramp_test_delegate(specs[0], &tests)));
  int outcomes[3] = {};
  for (const offramp_op_test* test : std::span(tests->items, tests->count)) ++outcomes[test->outcome];
  EXPECT_TRUE(outcomes[OFFRAMP_OUTCOME_PASSED] && outcomes[OFFRAMP_OUTCOME_DECLINED] &&
              !outcomes[OFFRAMP_OUTCOME_FAILED]);
  offramp_op_tests_free(tests);
}

TEST(CApi, LetsNoExceptionThrough) {
  const char* spec = OFFRAMP_FAULTY_PLUGIN;
  const auto tracer = [](void*, const offramp_device_event* event) {
    if (std::string_view(event->name) == "nodes run") throw std::logic_error("from the tracer");
  };
  const Handle session = open({model_of(unary("Sin", 2))}, {.delegates = {1, &spec}, .tracer = tracer});
  EXPECT_TRUE(is_error(OFFRAMP_ERROR_UNSUPPORTED, "from the tracer",
                       offramp_session_run(session.get(), &kX, 1, nullptr, nullptr)));
}
#endif

}  // namespace
}  // namespace offramp::test
