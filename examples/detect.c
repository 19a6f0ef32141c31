/* Finds the faces in a raw camera frame.
 *
 *   ffmpeg -i photo.jpg -s 640x480 -pix_fmt nv12 -f rawvideo frame.nv12
 *   detect nano.esb frame.nv12 640 480
 */
#include <edgesight.h>
#include <stdio.h>
#include <stdlib.h>

static void* read_file(const char* path, size_t* size) {
  FILE* file = fopen(path, "rb");
  const long end = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  void* bytes = end >= 0 ? malloc((size_t)end + 1) : NULL;
  if (!bytes) {
    perror(path);
    exit(1);
  }
  rewind(file);
  *size = fread(bytes, 1, (size_t)end, file);
  fclose(file);
  return bytes;
}

static void check(edgesight_status status) {
  if (status == EDGESIGHT_OK) return;
  fprintf(stderr, "%s\n", edgesight_error_message());
  exit(1);
}

int main(int count, char** arguments) {
  if (count != 5) {
    fprintf(stderr, "usage: detect BUNDLE NV12_FILE WIDTH HEIGHT\n");
    return 2;
  }

  size_t size;
  void* bundle = read_file(arguments[1], &size);
  edgesight_model* model;
  check(edgesight_model_load(bundle, size, EDGESIGHT_AUTO, &model));
  free(bundle);

  const edgesight_detector_options options = {.struct_size = sizeof options, .threads = 2};
  edgesight_detector* detector;
  check(edgesight_detector_create(model, &options, &detector));
  edgesight_model_free(model);

  void* pixels = read_file(arguments[2], &size);
  const edgesight_image image = {.struct_size = sizeof image,
                                 .width = atoi(arguments[3]),
                                 .height = atoi(arguments[4]),
                                 .format = EDGESIGHT_NV12,
                                 .planes = {{.data = pixels}}};
  /* The library cannot know how long a buffer is. */
  if ((double)size != 1.5 * image.width * image.height) {
    fprintf(stderr, "%s is not one NV12 frame of that size\n", arguments[2]);
    return 1;
  }

  const edgesight_faces* faces;
  check(edgesight_detect(detector, &image, &faces));
  for (size_t i = 0; i < faces->count; ++i) {
    const edgesight_box box = faces->boxes[i];
    printf("%.1f %.1f %.1f %.1f %.3f\n", box.x1, box.y1, box.x2, box.y2, faces->confidences[i]);
  }

  edgesight_detector_free(detector);
  free(pixels);
  return 0;
}
