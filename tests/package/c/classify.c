// Names the shape in a picture with the demo's classifier, and with a plug-in in a child process if one is given.
//
//   classify MODEL PICTURE LABELS [PLUGIN]

#include <offramp.h>

#include <stdio.h>
#include <stdlib.h>

#define STBI_ONLY_PNG
#define STB_IMAGE_IMPLEMENTATION
#include <stb_image.h>

enum { SIDE = 32, CLASSES = 8 };

static void check(offramp_error* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", error->message);
  exit(1);
}

static void read_picture(const char* path, float pixels[3][SIDE][SIDE]) {
  int columns = 0;
  int rows = 0;
  stbi_uc* rgb = stbi_load(path, &columns, &rows, NULL, 3);
  if (!rgb) exit(1);
  for (int y = 0; y < SIDE; ++y) {
    for (int x = 0; x < SIDE; ++x) {
      const int pixel = y * rows / SIDE * columns + x * columns / SIDE;
      for (int channel = 0; channel < 3; ++channel) pixels[channel][y][x] = rgb[3 * pixel + channel] / 255.0F;
    }
  }
  stbi_image_free(rgb);
}

static void print_line(const char* path, int index) {
  FILE* file = fopen(path, "r");
  char line[256];
  for (int read = 0; read <= index; ++read) {
    if (!file || !fgets(line, sizeof line, file)) exit(1);
  }
  fputs(line, stdout);
  fclose(file);
}

int main(int count, const char** arguments) {
  if (count < 4) return 2;
  const offramp_model model = {.struct_size = sizeof model, .path = arguments[1]};
  const offramp_session_options options = {
      .struct_size = sizeof options, .delegates = {count - 4, arguments + 4}, .isolate = 1};
  offramp_session* session;
  check(offramp_session_open(&model, 1, &options, &session));

  float pixels[3][SIDE][SIDE];
  read_picture(arguments[2], pixels);
  const int64_t shape[] = {1, 3, SIDE, SIDE};
  const offramp_input image = {.struct_size = sizeof image,
                               .name = "image",
                               .dtype = OFFRAMP_DTYPE_FLOAT32,
                               .rank = 4,
                               .shape = shape,
                               .data = pixels,
                               .byte_size = sizeof pixels};
  const offramp_outputs* outputs;
  check(offramp_session_run(session, &image, 1, NULL, &outputs));

  const float* scores = outputs->items[0]->data;
  int best = 0;
  for (int i = 1; i < CLASSES; ++i) best = scores[i] > scores[best] ? i : best;
  print_line(arguments[3], best);
  offramp_outputs_free(outputs);
  offramp_session_close(session);
  return 0;
}
