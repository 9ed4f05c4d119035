// Random numbers, rank selection and the command line, for both C peers.
//
//   PROGRAM TASK CONTROLLER RUNS GENERATIONS [seed=S] [paced=1]
//
// A program prints one line of JSON: its gene count, each run's score, its env steps and its CPU
// seconds. With paced=1, before each generation it also prints [steps, seconds] and waits for one
// byte on standard input, so that a caller can interleave it with another program.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PI 3.14159265f
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

static int sensor_count, gene_count, is_paced;
static double step_count;

// ---- Random numbers ----

static uint64_t rng_state = 1;

// Return a sample of U[0, 1), from xorshift64.
static inline float sample_unit(void) {
  rng_state ^= rng_state << 13;
  rng_state ^= rng_state >> 7;
  rng_state ^= rng_state << 17;
  return (rng_state >> 40) * 0x1p-24f;
}

static inline float sample_uniform(float low, float high) {
  return low + (high - low) * sample_unit();
}

static float sample_normal(void) {
  return sqrtf(-2 * logf(1 - sample_unit())) * cosf(2 * PI * sample_unit());
}

static inline float clip(float value, float low, float high) {
  return value < low ? low : value > high ? high : value;
}

// ---- Rank selection ----

static const float* ranked_fitness;  // qsort passes no context to its comparator.

static int compare_fitness(const void* first_index, const void* second_index) {
  float first = ranked_fitness[*(int*)first_index], second = ranked_fitness[*(int*)second_index];
  return (first < second) - (first > second);
}

// Fill `order` with the indices of `fitness`, best first.
static void rank_by_fitness(const float* fitness, int* order, int count) {
  for (int i = 0; i < count; i++) order[i] = i;
  ranked_fitness = fitness;
  qsort(order, count, sizeof(int), compare_fitness);
}

// Return a rank below `count`, with a probability that falls linearly.
static inline int sample_rank(int count) { return fminf(sample_unit(), sample_unit()) * count; }

// ---- Command line ----

static double get_cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

static void wait_for_turn(void) {
  if (!is_paced) return;
  printf("[%.0f, %.6f]\n", step_count, get_cpu_seconds());
  fflush(stdout);
  if (getchar() == EOF) exit(1);
}

static void check_arguments(int argc, char** argv) {
  if (argc >= 5 && atoi(argv[3]) > 0 && atoi(argv[4]) > 0) return;
  fprintf(stderr, "usage: %s TASK CONTROLLER RUNS GENERATIONS, with positive counts\n", argv[0]);
  exit(2);
}

static int find_name(const char* name, const char** names, int name_count) {
  for (int i = 0; i < name_count; i++)
    if (!strcmp(name, names[i])) return i;
  fprintf(stderr, "unknown name: %s\n", name);
  exit(2);
}

// Call `run_evolution` once for each run, and print the report.
static void report_runs(int argc, char** argv, float run_evolution(int generation_count)) {
  int seed = 1, run_count = atoi(argv[3]);
  for (int i = 5; i < argc; i++) {
    sscanf(argv[i], "seed=%d", &seed);
    sscanf(argv[i], "paced=%d", &is_paced);
  }
  float scores[run_count];
  for (int run = 0; run < run_count; run++) {
    rng_state = (run + seed * 1000ull) * 0x9E3779B97F4A7C15ull + 7;
    scores[run] = run_evolution(atoi(argv[4]));
  }
  printf("{\"genes\": %d, \"scores\": [", gene_count);
  for (int run = 0; run < run_count; run++) printf("%s%.3f", run ? ", " : "", scores[run]);
  printf("], \"steps\": %.0f, \"seconds\": %.3f}\n", step_count, get_cpu_seconds());
}
