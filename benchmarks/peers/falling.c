// The thesis's GA on two falling-object tasks, in optimised C. It simulates one robot at a time.
// It is a peer, not a part of DevDyn.
//
//   gcc -O3 -march=native -ffast-math falling.c -o falling -lm
//   ./falling TASK CONTROLLER RUNS GENERATIONS [seed=S] [paced=1]
//
// common.h describes the arguments. It differs from DevDyn in three ways: it reads the growth
// increment from a table of 257 points, a network has at most 32 neurons, and the final scoring is
// five trials of the last generation's best genome.
#include "common.h"

// These keep the whole step in one loop and the rare growth out of it, which is faster.
#define ALWAYS_INLINE __attribute__((always_inline)) static inline
#define NEVER_INLINE __attribute__((noinline)) static

static const char* TASK_NAMES[] = {"Discrimination", "Orientation"};
static const char* CONTROLLER_NAMES[] = {"ctrnn", "chemical"};
static int is_orientation, is_chemical;

// exp(-x) is a Taylor polynomial of exp(-x / 32), squared five times.
static inline float sigmoid(float x) {
  float t = clip(-x / 32, -1, 1), power = 1 + t * (1 + t * (.5f + t * (1.f / 6 + t * (1.f / 24))));
  for (int i = 0; i < 5; i++) power *= power;
  return 1 / (1 + power);
}

// ---- Networks: a list of neurons and a list of synapses, for both controllers ----

enum { MAX_NEURONS = 32, MAX_SYNAPSES = 256 };

// A neuron's `sensor` or `motor` is -1 if it has none. `position_term` is the part of its growth
// increment that depends only on `x` and `y`.
typedef struct {
  int neuron_count, synapse_count;
  float x[MAX_NEURONS], y[MAX_NEURONS], potential[MAX_NEURONS], activation[MAX_NEURONS],
      bias[MAX_NEURONS], rate[MAX_NEURONS], growth[MAX_NEURONS], position_term[MAX_NEURONS],
      weight[MAX_SYNAPSES];
  int energy[MAX_NEURONS], sensor[MAX_NEURONS], motor[MAX_NEURONS], source[MAX_SYNAPSES],
      target[MAX_SYNAPSES];
} Network;

static Network initial_network;

static void add_synapse(Network* network, int source, int target, float weight) {
  network->source[network->synapse_count] = source;
  network->target[network->synapse_count] = target;
  network->weight[network->synapse_count++] = weight;
}

// ---- The chemical controller ----

enum { BIAS, TAU, ENERGY, INCREMENT, DIRECTION, DISTANCE, WEIGHT };
enum { X_INPUT, Y_INPUT, POTENTIAL_INPUT, INPUT_COUNT };
enum { SINE_COUNT = 10, CHEMICAL_GENE_COUNT = 630 };
static const float* chemical_genome;
static float increment_table[257];

// Each sine has three genes: its amplitude, its frequency and its phase.
static float sum_sines(int property, int input, float value) {
  const float* genes = chemical_genome + (property * INPUT_COUNT + input) * 3 * SINE_COUNT;
  float sum = 0;
  for (int i = 0; i < SINE_COUNT; i++)
    sum += genes[3 * i] * sinf(10 * genes[3 * i + 1] * value + PI * genes[3 * i + 2]);
  return sum;
}

static float express_property(int property, float x, float y, float potential) {
  return clip(.3f * (sum_sines(property, X_INPUT, x) + sum_sines(property, Y_INPUT, y) +
                     sum_sines(property, POTENTIAL_INPUT, (potential + 8) / 16)),
              -1, 1);
}

NEVER_INLINE void add_neuron(Network* network, float x, float y, float potential) {
  int i = network->neuron_count++;
  network->x[i] = x;
  network->y[i] = y;
  network->bias[i] = 5 * express_property(BIAS, x, y, potential);
  network->rate[i] = .1f / (1.5f + .5f * express_property(TAU, x, y, potential));
  network->energy[i] = (express_property(ENERGY, x, y, potential) + 1) * 2.5f + .5f;
  network->position_term[i] = sum_sines(INCREMENT, X_INPUT, x) + sum_sines(INCREMENT, Y_INPUT, y);
  network->activation[i] = sigmoid(network->bias[i]);
  network->sensor[i] = x < .1f ? fminf(sensor_count - 1, y * sensor_count) : -1;
  network->motor[i] = x > .75f ? y >= .5f : -1;
}

static void decode_chemical(const float* genome, Network* network) {
  chemical_genome = genome;
  gene_count = CHEMICAL_GENE_COUNT;
  for (int i = 0; i <= 256; i++)
    increment_table[i] = sum_sines(INCREMENT, POTENTIAL_INPUT, i / 256.f);
  for (int i = 0; i < sensor_count; i++) add_neuron(network, .05f, (i + .5f) / sensor_count, 0);
}

// Return the index of the nearest neuron within 0.1 of (x, y), or -1.
static inline int find_nearest_neuron(Network* network, float x, float y) {
  float min_square = .01f;
  int nearest = -1;
  for (int i = 0; i < network->neuron_count; i++) {
    float square =
        (network->x[i] - x) * (network->x[i] - x) + (network->y[i] - y) * (network->y[i] - y);
    if (square < min_square) {
      min_square = square;
      nearest = i;
    }
  }
  return nearest;
}

// Grow a synapse from `source`, to an existing neuron or a new one.
NEVER_INLINE void grow_synapse(Network* network, int source) {
  float x = network->x[source], y = network->y[source], potential = network->potential[source],
        angle = PI * express_property(DIRECTION, x, y, potential),
        distance = .55f + .45f * express_property(DISTANCE, x, y, potential),
        weight = 5 * express_property(WEIGHT, x, y, potential);
  network->growth[source] = 0;
  network->energy[source]--;
  x = clip(x + distance * cosf(angle), 0, 1);
  y = clip(y + distance * sinf(angle), 0, 1);
  int target = find_nearest_neuron(network, x, y), synapse = 0;
  if (target < 0 && network->neuron_count < MAX_NEURONS) {
    target = network->neuron_count;
    add_neuron(network, x, y, potential);
  }
  while (synapse < network->synapse_count &&
         !(network->source[synapse] == source && network->target[synapse] == target))
    synapse++;
  if (target >= 0 && synapse == network->synapse_count && synapse < MAX_SYNAPSES)
    add_synapse(network, source, target, weight);
}

ALWAYS_INLINE void update_growth(Network* network) {
  for (int i = 0, count = network->neuron_count; i < count; i++)
    if (network->energy[i] > 0) {
      float potential_term = increment_table[(int)((network->potential[i] + 8) * 16 + .5f)];
      network->growth[i] =
          fmaxf(0, network->growth[i] +
                       .02f * clip(.3f * (network->position_term[i] + potential_term), -1, 1));
      if (network->growth[i] >= 1) grow_synapse(network, i);
    }
}

// ---- The CTRNN: sensor neurons, then hidden neurons, then two motor neurons ----

static void decode_ctrnn(const float* genome, Network* network) {
  int hidden_count = is_orientation ? 0 : 5, first_motor = sensor_count + hidden_count, index = 0,
      mirror[MAX_NEURONS];
  network->neuron_count = first_motor + 2;
  for (int i = 0; i < network->neuron_count; i++) {
    mirror[i] = i < sensor_count  ? sensor_count - 1 - i
                : i < first_motor ? sensor_count + first_motor - 1 - i
                                  : 2 * first_motor + 1 - i;
    network->sensor[i] = i < sensor_count ? i : -1;
    network->motor[i] = i >= first_motor ? 1 - (i - first_motor) : -1;
  }
  for (int i = 0; i < network->neuron_count; i++) {
    if (i > mirror[i]) continue;
    network->bias[i] = network->bias[mirror[i]] = 5 * genome[index++];
    network->rate[i] = network->rate[mirror[i]] = .1f / (1.5f + .5f * genome[index++]);
    network->activation[i] = network->activation[mirror[i]] = sigmoid(network->bias[i]);
  }
  for (int source = 0; source < first_motor; source++)
    for (int target = sensor_count; target < network->neuron_count; target++) {
      int key = source * MAX_NEURONS + target,
          mirror_key = mirror[source] * MAX_NEURONS + mirror[target];
      if (key > mirror_key || (hidden_count && source < sensor_count && target >= first_motor))
        continue;
      float weight = 5 * genome[index++];
      add_synapse(network, source, target, weight);
      if (key < mirror_key) add_synapse(network, mirror[source], mirror[target], weight);
    }
  gene_count = index;
}

// Fill `initial_network`, and set `gene_count`.
static void decode_genome(const float* genome) {
  memset(&initial_network, 0, sizeof initial_network);
  if (is_chemical)
    decode_chemical(genome, &initial_network);
  else
    decode_ctrnn(genome, &initial_network);
}

// Return the right motor's activation minus the left's.
ALWAYS_INLINE float step_network(Network* network, const float* readings) {
  float inputs[MAX_NEURONS], motors[2] = {0, 0};
  for (int i = 0; i < network->neuron_count; i++)
    inputs[i] = network->sensor[i] < 0 ? 0 : readings[network->sensor[i]];
  for (int i = 0; i < network->synapse_count; i++)
    inputs[network->target[i]] += network->weight[i] * network->activation[network->source[i]];
  for (int i = 0; i < network->neuron_count; i++) {
    network->potential[i] =
        clip(network->potential[i] + network->rate[i] * (inputs[i] - network->potential[i]), -8, 8);
    network->activation[i] = sigmoid(network->potential[i] + network->bias[i]);
  }
  for (int i = sensor_count; i < network->neuron_count; i++)
    if (network->motor[i] >= 0) motors[network->motor[i]] += network->activation[i];
  if (is_chemical) update_growth(network);
  return fminf(motors[0], 1) - fminf(motors[1], 1);
}

// ---- Tasks ----

enum { MAX_RAYS = 8, RAY_RANGE = 220 };
static float ray_x[MAX_RAYS], ray_y[MAX_RAYS];

// Return the distance along `ray` to a diamond at (dx, height): a square in rotated axes u and v.
ALWAYS_INLINE float intersect_diamond(int ray, float dx, float height) {
  float u = height + dx, v = height - dx, inverse_u = 1 / (ray_y[ray] + ray_x[ray]),
        inverse_v = 1 / (ray_y[ray] - ray_x[ray]), half_diagonal = 21.213f,
        near = fmaxf((u - half_diagonal) * inverse_u, (v - half_diagonal) * inverse_v),
        far = fminf((u + half_diagonal) * inverse_u, (v + half_diagonal) * inverse_v);
  return near <= far ? near : RAY_RANGE;
}

// Return the distance along `ray` to a circle of radius 15 at (dx, height).
ALWAYS_INLINE float intersect_circle(int ray, float dx, float height) {
  float projection = ray_x[ray] * dx + ray_y[ray] * height,
        discriminant = projection * projection - (dx * dx + height * height - 225);
  return discriminant < 0 ? RAY_RANGE : projection - sqrtf(fabsf(discriminant));
}

// Return the final distance from robot to object, and write the fitness's `structure` term.
static float run_episode(float object_x, float vx, float vy, int is_diamond, float* structure) {
  Network network = initial_network;
  float robot_x = 200;
  for (float height = 260; height > 0; height -= .1f * vy, step_count++) {
    float readings[MAX_RAYS], dx = object_x - robot_x;
    for (int ray = 0; ray < MAX_RAYS; ray++) {
      float distance =
          is_diamond ? intersect_diamond(ray, dx, height) : intersect_circle(ray, dx, height);
      readings[ray] = 10 - clip(distance, 0, RAY_RANGE) / 22;
    }
    robot_x = clip(robot_x + .5f * step_network(&network, readings), 0, 400);
    object_x = clip(object_x + .1f * vx, 0, 400);
  }
  *structure = !is_chemical;
  for (int i = 0; is_chemical && i < network.neuron_count; i++)
    *structure = fmaxf(*structure, network.x[i]);
  return fabsf(robot_x - object_x);
}

static float run_trial(void) {
  static const float VELOCITIES[10][2] = {{-5, 5}, {-2, 2.5}, {-1, 1.66}, {-2, 5}, {-.2, 1},
                                          {1, 5},  {1, 2.5},  {3, 5},     {4, 5},  {1, 1}};
  int episode_count = is_orientation ? 10 : 20;
  float mean = 0, worst = 1, mean_structure = 0, structure, fitness;
  for (int i = 0; i < episode_count; i++) {
    if (is_orientation)
      fitness = 1 - run_episode(200, VELOCITIES[i][0], VELOCITIES[i][1], 0, &structure) / 400;
    else {
      float object_x = 150 + 10 * (i / 2) + sample_uniform(-1, 1);
      int is_diamond = i & 1;
      fitness = fminf(200, run_episode(object_x, 0, 3, is_diamond, &structure)) / 200;
      if (!is_diamond) fitness = 1 - fitness;
    }
    mean += fitness / episode_count;
    worst = fminf(worst, fitness);
    mean_structure += structure / episode_count;
  }
  return (is_orientation ? .45f * (mean + worst) : .8f * mean + .1f * worst) + .1f * mean_structure;
}

// ---- The genetic algorithm ----

enum { POPULATION = 50, ELITE_COUNT = 10, MAX_GENES = 630, SCORING_TRIAL_COUNT = 5 };
static float population[POPULATION][MAX_GENES], offspring[POPULATION][MAX_GENES];

// Resample five genes of a chemical genome, or move a CTRNN's in a random direction.
static void mutate_genome(float* genome) {
  if (is_chemical) {
    for (int i = 0; i < 5; i++) genome[(int)(sample_unit() * gene_count)] = sample_uniform(-1, 1);
    return;
  }
  float direction[MAX_GENES], squared_norm = 0;
  for (int i = 0; i < gene_count; i++) {
    direction[i] = sample_normal();
    squared_norm += direction[i] * direction[i];
  }
  float scale = sample_normal() / sqrtf(squared_norm);
  for (int i = 0; i < gene_count; i++) genome[i] = clip(genome[i] + scale * direction[i], -1, 1);
}

static void rank_population(int* order) {
  float fitness[POPULATION];
  for (int i = 0; i < POPULATION; i++) {
    decode_genome(population[i]);
    fitness[i] = run_trial();
  }
  rank_by_fitness(fitness, order, POPULATION);
}

static void breed_population(const int* order) {
  for (int i = 0; i < POPULATION; i++) {
    int rank = i < ELITE_COUNT ? i : sample_rank(POPULATION);
    memcpy(offspring[i], population[order[rank]], sizeof offspring[i]);
    if (i >= ELITE_COUNT) mutate_genome(offspring[i]);
  }
  memcpy(population, offspring, sizeof offspring);
}

static float run_evolution(int generation_count) {
  int order[POPULATION];
  float score = 0;
  for (int i = 0; i < POPULATION; i++)
    for (int gene = 0; gene < gene_count; gene++) population[i][gene] = sample_uniform(-1, 1);
  for (int generation = 1;; generation++) {
    wait_for_turn();
    rank_population(order);
    if (generation == generation_count) break;
    breed_population(order);
  }
  decode_genome(population[order[0]]);
  for (int trial = 0; trial < SCORING_TRIAL_COUNT; trial++)
    score += run_trial() / SCORING_TRIAL_COUNT;
  return score;
}

int main(int argc, char** argv) {
  check_arguments(argc, argv);
  is_orientation = find_name(argv[1], TASK_NAMES, LENGTH(TASK_NAMES));
  is_chemical = find_name(argv[2], CONTROLLER_NAMES, LENGTH(CONTROLLER_NAMES));
  sensor_count = is_orientation ? 5 : 7;
  for (int ray = 0; ray < MAX_RAYS; ray++) {
    float angle = -PI / 12 + ray * PI / 6 / (sensor_count - 1);
    ray_x[ray] = sinf(angle);
    ray_y[ray] = cosf(angle);
  }
  decode_genome(population[0]);  // Sets gene_count.
  report_runs(argc, argv, run_evolution);
}
