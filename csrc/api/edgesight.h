/* edgesight's C API: face detection and recognition from packed models. See docs/c-api.md.
 *
 * Structs that you fill in start with struct_size. Zero the struct, set struct_size to its sizeof,
 * then set what you need: zero is every optional field's default. Structs that the library returns
 * are read through their pointers. Both kinds grow only at the end.
 */
#ifndef EDGESIGHT_H
#define EDGESIGHT_H

#include <stddef.h>
#include <stdint.h>

#ifndef EDGESIGHT_API
#define EDGESIGHT_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Errors. A call that fails sets the pointer that it would have returned to NULL. */

typedef enum edgesight_status {
  EDGESIGHT_OK = 0,
  EDGESIGHT_ERROR_ARGUMENT = 1, /* an option makes no sense, or a pointer is NULL */
  EDGESIGHT_ERROR_IMAGE = 2,    /* its size or layout is wrong, or a crop cannot be judged */
  EDGESIGHT_ERROR_MODEL = 3,    /* the bundle is damaged, too new, or of the other kind */
  EDGESIGHT_ERROR_DEVICE = 4,   /* EDGESIGHT_ISA names an instruction set that this CPU lacks */
  EDGESIGHT_ERROR_MEMORY = 5,
  EDGESIGHT_ERROR_SYSTEM = 6 /* anything else, such as a thread that cannot start */
} edgesight_status;

/* Why the calling thread's last failed call failed. Never NULL; the next failure overwrites it. */
EDGESIGHT_API const char* edgesight_error_message(void);

/* The library's version, such as "0.1.0". */
EDGESIGHT_API const char* edgesight_version(void);

/* Images. Pixels are read in place, and only during a call. */

/* Letters are in the order of memory. A is ignored. */
enum edgesight_format {
  EDGESIGHT_BGR = 1,
  EDGESIGHT_RGB = 2,
  EDGESIGHT_NV12 = 3, /* planes Y and UV, 4:2:0 */
  EDGESIGHT_NV21 = 4, /* planes Y and VU, 4:2:0 */
  EDGESIGHT_I420 = 5, /* planes Y, U and V, 4:2:0 */
  EDGESIGHT_YUYV = 6,
  EDGESIGHT_UYVY = 7,
  EDGESIGHT_YV12 = 8,  /* planes Y, V and U, 4:2:0 */
  EDGESIGHT_I422 = 9,  /* planes Y, U and V, 4:2:2 */
  EDGESIGHT_I444 = 10, /* planes Y, U and V, 4:4:4 */
  EDGESIGHT_GRAY = 11,
  EDGESIGHT_BGRA = 12,
  EDGESIGHT_RGBA = 13,
  EDGESIGHT_ARGB = 14,
  EDGESIGHT_ABGR = 15,
  EDGESIGHT_RGB_PLANAR = 16 /* planes R, G and B */
};

enum edgesight_yuv {
  EDGESIGHT_BT601_LIMITED = 0,
  EDGESIGHT_BT601_FULL = 1,
  EDGESIGHT_BT709_LIMITED = 2,
  EDGESIGHT_BT709_FULL = 3
};

/* Strides are in bytes, and may be negative. Zero means no padding. */
typedef struct edgesight_plane {
  const void* data; /* its top left pixel */
  ptrdiff_t row_stride, pixel_stride;
} edgesight_plane;

typedef struct edgesight_image {
  size_t struct_size;
  int32_t width, height; /* as stored, before the rotation */
  int32_t format;        /* an edgesight_format; it has no default */
  int32_t yuv;           /* an edgesight_yuv, for the YUV formats */
  int32_t bit_depth;     /* 0 or 8: bytes. 9 to 16: uint16_t samples that use so many low bits */
  int32_t rotation;      /* the clockwise turn that makes it upright: 0, 90, 180 or 270 */
  int32_t mirror;        /* non-zero flips it left to right after that */
  /* All of the format's planes, or only the first if the others follow it in one buffer. */
  edgesight_plane planes[3];
} edgesight_image;

/* Models. A model never changes, so any number of threads may use one. */

typedef struct edgesight_model edgesight_model;

enum edgesight_precision {
  EDGESIGHT_AUTO = 0, /* int8 where it is faster and accurate, or the bundle's only form */
  EDGESIGHT_FP32 = 1,
  EDGESIGHT_INT8 = 2
};

/* Strangers exceed `score` at this rate, on the camera that was measured. On another they may do so
 * far more often, so leave decisions to a matcher. */
typedef struct edgesight_false_match {
  double rate, score;
} edgesight_false_match;

typedef struct edgesight_model_info {
  const char* name;
  const char* isa;   /* the instruction set in use */
  int32_t precision; /* EDGESIGHT_FP32 or EDGESIGHT_INT8 */

  /* These are zero unless it is a face detector. */
  size_t class_count;
  const char* const* classes;
  float score_threshold, nms_threshold;

  /* These are zero unless it is an ear model. */
  size_t embedding_length;
  const char* weights_id; /* embeddings are comparable only where this is the same */
  size_t false_match_count;
  const edgesight_false_match* false_match_curve; /* rates fall */
} edgesight_model_info;

/* Takes the bytes of a file from `edgesight pack`, at any alignment, and does not keep them. */
EDGESIGHT_API edgesight_status edgesight_model_load(const void* bundle, size_t size,
                                                    int32_t precision, edgesight_model** model);
/* Valid until the model is freed. NULL for NULL. */
EDGESIGHT_API const edgesight_model_info* edgesight_model_describe(const edgesight_model* model);
/* Its detectors, recognisers and matchers keep working. Every free function accepts NULL. */
EDGESIGHT_API void edgesight_model_free(edgesight_model* model);

/* Faces. A detector serves one thread at a time. */

typedef struct edgesight_detector edgesight_detector;

/* Set at most one of: published, width and height, min_face, max_pixels. With none, a frame runs
 * at its own size up to the model's cap, and coarse passes find faces up to frame-filling. */
typedef struct edgesight_detector_options {
  size_t struct_size;
  int32_t threads;       /* cores for one frame; 0 is 1 */
  float score_threshold; /* 0 takes the model's; FLT_MIN keeps everything */
  float nms_threshold;   /* 0 takes the model's; FLT_MIN allows no overlap */
  int32_t published;     /* non-zero: one pass, prepared as the model's authors do */
  int32_t width, height; /* one pass, with the frame fitted inside this size */
  float min_face;        /* the smallest face wanted, in pixels; larger is faster */
  int32_t max_pixels;    /* one pass, shrunk until the network's input has at most this area */
  int32_t flip;          /* non-zero also looks at the mirror image */
  size_t scale_count;
  const double* scales; /* multiples of the size at which to look */
} edgesight_detector_options;

typedef struct edgesight_box {
  float x1, y1, x2, y2;
} edgesight_box;

typedef struct edgesight_point {
  float x, y;
} edgesight_point;

/* Best first, in pixels of the turned and mirrored image. Boxes lie inside it. */
typedef struct edgesight_faces {
  size_t count;
  const edgesight_box* boxes;
  const float* confidences;
  const int32_t* class_ids;
  size_t landmark_count;            /* for each face; 0 where the model has none */
  const edgesight_point* landmarks; /* face i's start at i * landmark_count */
} edgesight_faces;

/* NULL options are the defaults. They are not kept. */
EDGESIGHT_API edgesight_status edgesight_detector_create(const edgesight_model* model,
                                                         const edgesight_detector_options* options,
                                                         edgesight_detector** detector);
/* The faces belong to the detector, and are valid until its next call. */
EDGESIGHT_API edgesight_status edgesight_detect(edgesight_detector* detector,
                                                const edgesight_image* image,
                                                const edgesight_faces** faces);
EDGESIGHT_API void edgesight_detector_free(edgesight_detector* detector);

/* Ears. A recogniser serves one thread at a time. */

typedef struct edgesight_recognizer edgesight_recognizer;

/* `threads` is the cores for one crop; 0 is 1. */
EDGESIGHT_API edgesight_status edgesight_recognizer_create(const edgesight_model* model,
                                                           int32_t threads,
                                                           edgesight_recognizer** recognizer);
/* Writes the model's embedding_length floats, of unit length, or on failure nothing. `capacity`
 * is how many floats `embedding` has room for. */
EDGESIGHT_API edgesight_status edgesight_embed(edgesight_recognizer* recognizer,
                                               const edgesight_image* crop, float* embedding,
                                               size_t capacity);
EDGESIGHT_API void edgesight_recognizer_free(edgesight_recognizer* recognizer);

/* Matching: whose an embedding is, by the rule of Python's galleries. A matcher holds people in
 * memory, under numbers that you choose. Store their embeddings, and enrol them at each start.
 * Calls that take a const matcher may run on many threads at once, but not during another call. */

typedef struct edgesight_matcher edgesight_matcher;

typedef struct edgesight_matcher_options {
  size_t struct_size;
  double false_match_rate; /* how often strangers may be accepted, up to 0.1; 0 is 0.01 */
  double threshold;        /* 0 takes the rule. Else a fixed score to exceed, with no refusals */
} edgesight_matcher_options;

/* It never grows, since callers allocate it. */
typedef struct edgesight_match_result {
  int64_t person;
  double score, threshold;
  int32_t accepted; /* non-zero if the score exceeds the threshold */
} edgesight_match_result;

/* NULL options are the defaults. They are not kept. */
EDGESIGHT_API edgesight_status edgesight_matcher_create(const edgesight_model* model,
                                                        const edgesight_matcher_options* options,
                                                        edgesight_matcher** matcher);
/* Adds `count` embeddings, one after another, to a new or known person: all of them, or none.
 * Here and below, EDGESIGHT_ERROR_IMAGE means that an embedding's image cannot be judged. */
EDGESIGHT_API edgesight_status edgesight_matcher_enroll(edgesight_matcher* matcher, int64_t person,
                                                        const float* embeddings, size_t count);
EDGESIGHT_API edgesight_status edgesight_matcher_remove(edgesight_matcher* matcher, int64_t person);
/* Identifies: writes the `count` likeliest people, best first. The embedding is a stranger's unless
 * the first is accepted. Results past the last person, and all on failure, are zeros. */
EDGESIGHT_API edgesight_status edgesight_match(const edgesight_matcher* matcher,
                                               const float* embedding,
                                               edgesight_match_result* results, size_t count);
/* Verifies: compares with that person alone. On failure the result is zeros. */
EDGESIGHT_API edgesight_status edgesight_match_person(const edgesight_matcher* matcher,
                                                      int64_t person, const float* embedding,
                                                      edgesight_match_result* result);
EDGESIGHT_API void edgesight_matcher_free(edgesight_matcher* matcher);

#ifdef __cplusplus
}
#endif

#endif
