// The shared library, as a C99 program meets it. Usage: from_c DEMO_MODEL

#define _POSIX_C_SOURCE 200809L

#include <offramp.h>
// Its names must not clash with those above.
#include <offramp/delegate.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPECT(condition) expect((condition), #condition, __LINE__)
#define OK(call) expect_error((call), 0, "", __LINE__)
#define FAILS(code, part, call) expect_error((call), OFFRAMP_ERROR_##code, (part), __LINE__)

enum { PIXELS = 3 * 32 * 32, CLASSES = 8, CALLERS = 3 };

static const int64_t image_shape[] = {1, 3, 32, 32};
static float pixels[PIXELS];
static const offramp_input image = {sizeof image, "image", OFFRAMP_DTYPE_FLOAT32, 0, 4,
                                    image_shape,  pixels,  sizeof pixels};
static float expected[CLASSES];

static void expect(int holds, const char* what, int line) {
  if (holds) return;
  fprintf(stderr, "from_c.c:%d: %s\n", line, what);
  exit(1);
}

static void expect_error(offramp_error* error, int32_t code, const char* part, int line) {
  expect(error ? error->code == code && strstr(error->message, part) : code == 0, error ? error->message : "no error",
         line);
  offramp_error_free(error);
}

static int is_expected(const float* scores) {
  int same = 0;
  for (int i = 0; i < CLASSES; ++i) same += scores[i] == expected[i];
  return same == CLASSES;
}

static offramp_session* open_model(offramp_model model) {
  const offramp_session_options options = {.struct_size = sizeof options, .threads = 2};
  offramp_session* session;
  model.struct_size = sizeof model;
  OK(offramp_session_open(&model, 1, &options, &session));
  return session;
}

static void expect_answer(offramp_session* session) {
  const offramp_outputs* outputs;
  OK(offramp_session_run(session, &image, 1, NULL, &outputs));
  offramp_session_close(session);
  const offramp_output* logits = outputs->items[0];
  EXPECT(outputs->count == 1 && strcmp(logits->name, "logits") == 0 && logits->present && !logits->sequence);
  EXPECT(logits->dtype == OFFRAMP_DTYPE_FLOAT32 && logits->rank == 2 && logits->shape[1] == CLASSES);
  EXPECT(logits->byte_size == sizeof expected && is_expected(logits->data));
  offramp_outputs_free(outputs);
}

static offramp_error* run_into(const offramp_session* session, float* scores, size_t count,
                               const offramp_cancellation* cancel) {
  const offramp_output_buffer buffer = {sizeof buffer, "logits", scores, count * sizeof(float)};
  const offramp_run_options options = {sizeof options, NULL, 1, &buffer, cancel};
  return offramp_session_run(session, &image, 1, &options, NULL);
}

static void test_sources(const char* path) {
  static char bytes[1 << 20];
  FILE* file = fopen(path, "rb");
  EXPECT(file != NULL);
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  EXPECT(feof(file) && fclose(file) == 0);

  expect_answer(open_model((offramp_model){.path = path}));
  expect_answer(open_model((offramp_model){.source = OFFRAMP_SOURCE_BORROWED_BYTES, .bytes = bytes, .size = size}));

  // As in an archive, with other things before and after.
  for (uint64_t offset = 4160; offset <= 4161; ++offset) {
    FILE* archive = tmpfile();
    EXPECT(archive && fseek(archive, (long)offset, SEEK_SET) == 0);
    EXPECT(fwrite(bytes, 1, size, archive) == size && fputs("more", archive) >= 0 && fflush(archive) == 0);
    offramp_session* session = open_model((offramp_model){
        .source = OFFRAMP_SOURCE_FILE_RANGE, .descriptor = fileno(archive), .offset = offset, .size = size});
    EXPECT(fclose(archive) == 0);
    expect_answer(session);
  }

  offramp_session* session = open_model((offramp_model){.source = OFFRAMP_SOURCE_BYTES, .bytes = bytes, .size = size});
  memset(bytes, 0, size);
  expect_answer(session);
}

static void test_compiling(const char* path) {
  char output[] = "from_c_XXXXXX";
  EXPECT(close(mkstemp(output)) == 0);
  const offramp_model source = {.struct_size = sizeof source, .path = path};
  const offramp_compile_options options = {.struct_size = sizeof options, .target = "scalar"};
  OK(offramp_compile(&source, 1, output, &options));

  offramp_session* session = open_model((offramp_model){.path = output});
  const offramp_compiled_infos* infos;
  OK(offramp_session_compiled_info(session, &infos));
  EXPECT(infos->count == 1 && infos->items[0]->format_version >= 1 && infos->items[0]->delegates.count == 0);
  EXPECT(strcmp(infos->items[0]->target, "scalar") == 0 && strcmp(infos->items[0]->release, offramp_version()) == 0);
  OK(offramp_session_check_weights(session));
  offramp_session_close(session);

  OK(offramp_compile(&source, 1, output, NULL));
  test_sources(output);
  EXPECT(unlink(output) == 0);
}

typedef struct {
  const offramp_session* session;
  const offramp_cancellation* cancel;
  pthread_barrier_t started;
} Callers;

static void* run_until_cancelled(void* argument) {
  Callers* callers = argument;
  float scores[CLASSES];
  offramp_error* error = run_into(callers->session, scores, CLASSES, callers->cancel);
  EXPECT(!error);
  pthread_barrier_wait(&callers->started);
  for (; !error; error = run_into(callers->session, scores, CLASSES, callers->cancel)) EXPECT(is_expected(scores));
  FAILS(LIMIT, "cancelled", error);
  return NULL;
}

static void test_cancelling(const offramp_session* session) {
  offramp_cancellation* cancel;
  OK(offramp_cancellation_create(&cancel));
  Callers callers = {session, cancel};
  pthread_t threads[CALLERS];
  EXPECT(pthread_barrier_init(&callers.started, NULL, CALLERS + 1) == 0);
  for (int i = 0; i < CALLERS; ++i) EXPECT(pthread_create(&threads[i], NULL, run_until_cancelled, &callers) == 0);
  pthread_barrier_wait(&callers.started);

  // A run without the flag goes on beside the others.
  float scores[CLASSES];
  OK(run_into(session, scores, CLASSES, NULL));
  OK(offramp_cancellation_set(cancel, 1));
  OK(run_into(session, scores, CLASSES, NULL));
  for (int i = 0; i < CALLERS; ++i) EXPECT(pthread_join(threads[i], NULL) == 0);
  pthread_barrier_destroy(&callers.started);

  OK(offramp_cancellation_set(cancel, 0));
  OK(run_into(session, scores, CLASSES, cancel));
  EXPECT(is_expected(scores));
  offramp_cancellation_free(cancel);
}

static void test_errors(const offramp_session* session) {
  float scores[CLASSES];
  FAILS(INVALID_INPUT, "needs 32 bytes; its buffer has 28", run_into(session, scores, CLASSES - 1, NULL));
  FAILS(INVALID_INPUT, "image is missing", offramp_session_run(session, NULL, 0, NULL, NULL));

  offramp_session* other = (offramp_session*)session;
  offramp_model model = {.struct_size = sizeof model, .path = "no such model"};
  FAILS(IO, "no such model", offramp_session_open(&model, 1, NULL, &other));
  EXPECT(other == NULL);
  model = (offramp_model){.struct_size = sizeof model, .source = OFFRAMP_SOURCE_BYTES, .bytes = "GGUF", .size = 4};
  FAILS(INVALID_MODEL, "GGUF", offramp_session_open(&model, 1, NULL, &other));
}

int main(int count, char** arguments) {
  EXPECT(count == 2);
  for (int i = 0; i < PIXELS; ++i) pixels[i] = (float)(i % 29) / 29;
  offramp_session* session = open_model((offramp_model){.path = arguments[1]});
  OK(run_into(session, expected, CLASSES, NULL));
  EXPECT(expected[0] != expected[1]);

  test_sources(arguments[1]);
  test_cancelling(session);
  test_errors(session);
  test_compiling(arguments[1]);
  offramp_session_close(session);
  return 0;
}
