// Draws a cross, and has the demo's classifier name it. The model may be an .ofr file.
//
//   name_shape examples/demo/shapes.onnx examples/demo/labels.txt

#include <offramp/offramp.h>

#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 32, CLASSES = 8 };

static void check(offramp_error* error) {
  if (!error) return;
  fprintf(stderr, "name_shape: %s\n", error->message);
  offramp_error_free(error);
  exit(1);
}

static void draw_cross(float pixels[3][SIDE][SIDE]) {
  for (int y = 0; y < SIDE; ++y) {
    for (int x = 0; x < SIDE; ++x) {
      const int across = abs(2 * x + 1 - SIDE);
      const int down = abs(2 * y + 1 - SIDE);
      const int inside = (across < 8 && down < 26) || (across < 26 && down < 8);
      for (int channel = 0; channel < 3; ++channel) pixels[channel][y][x] = inside ? 0.9F : 0.1F;
    }
  }
}

/// Returns 0 where the file has no such line.
static int print_line(const char* path, int index) {
  FILE* file = fopen(path, "r");
  if (!file) return 0;
  char line[256];
  int read = 0;
  while (read <= index && fgets(line, sizeof line, file)) ++read;
  fclose(file);
  return read > index && fputs(line, stdout) >= 0;
}

int main(int count, char** arguments) {
  if (count != 3) {
    fputs("usage: name_shape MODEL LABELS\n", stderr);
    return 2;
  }
  const offramp_model model = {.struct_size = sizeof model, .path = arguments[1]};
  offramp_session* session;
  check(offramp_session_open(&model, 1, NULL, &session));

  float pixels[3][SIDE][SIDE];
  draw_cross(pixels);
  const int64_t shape[] = {1, 3, SIDE, SIDE};
  const offramp_input image = {.struct_size = sizeof image,
                               .name = "image",
                               .dtype = OFFRAMP_DTYPE_FLOAT32,
                               .rank = 4,
                               .shape = shape,
                               .data = pixels,
                               .byte_size = sizeof pixels};

  // The model's last step writes straight into this array.
  float scores[CLASSES];
  const offramp_output_buffer logits = {
      .struct_size = sizeof logits, .name = "logits", .data = scores, .byte_size = sizeof scores};
  const offramp_run_options options = {.struct_size = sizeof options, .output_count = 1, .outputs = &logits};
  check(offramp_session_run(session, &image, 1, &options, NULL));
  offramp_session_close(session);

  int best = 0;
  for (int i = 1; i < CLASSES; ++i) best = scores[i] > scores[best] ? i : best;
  if (print_line(arguments[2], best)) return 0;
  fprintf(stderr, "name_shape: cannot read line %d of %s\n", best + 1, arguments[2]);
  return 1;
}
