// The thesis's GA on the eight wheeled tasks, in optimised C. It simulates one robot at a time,
// with its network and its rays in vectors of eight floats. It is a peer, not a part of DevDyn.
//
//   gcc -O3 -march=native -fno-math-errno wheeled.c -o wheeled -lm
//   ./wheeled TASK CONTROLLER RUNS GENERATIONS [gamma=G] [pace=P] [seed=S] [paced=1]
//
// `gamma` is the probability that a synapse exists at birth, `pace` scales the robot's motion, and
// common.h describes the rest.
//
// It differs from DevDyn in four ways: a robot can tunnel through an outer corner, it is re-centred
// only once in each maze, the double T's second signal extends a little into the upward leg, and
// the final scoring takes the place of the last generation.
#include "common.h"

enum { PHOTOTAXIS, CORRIDOR, PREDICTABLE_CHANGE, T_MAZE, DOUBLE_T_MAZE, LEARNING, RELEARNING,
       FLEXIBILITY };
enum { FIXED, PLASTIC, GROWTH_PRUNING };
static const char* TASK_NAMES[] = {"Phototaxis",  "Corridor", "PredictableChange", "TMaze",
                                   "DoubleTMaze", "Learning", "Relearning",        "Flexibility"};
static const char* CONTROLLER_NAMES[] = {"fixed", "plastic", "growth-pruning"};
static int task, controller;
static float birth_connectivity = 1, pace, last_goal_count;

// ---- Vectors of eight lanes ----

typedef float Vector __attribute__((vector_size(32)));
typedef int Mask __attribute__((vector_size(32)));
typedef unsigned Words __attribute__((vector_size(32)));
#define BROADCAST(x) ((Vector){x, x, x, x, x, x, x, x})

static inline Vector select_lanes(Mask mask, Vector if_true, Vector if_false) {
  return (Vector)(((Mask)if_true & mask) | ((Mask)if_false & ~mask));
}

#ifdef __AVX__
#define min_lanes __builtin_ia32_minps256
#define max_lanes __builtin_ia32_maxps256
#define any_lane(mask) __builtin_ia32_movmskps256((Vector)(mask))
#else
static inline Vector min_lanes(Vector a, Vector b) { return select_lanes(a < b, a, b); }
static inline Vector max_lanes(Vector a, Vector b) { return select_lanes(a > b, a, b); }
static inline int any_lane(Mask m) { return m[0] | m[1] | m[2] | m[3] | m[4] | m[5] | m[6] | m[7]; }
#endif

static inline Vector clip_lanes(Vector value, float low, float high) {
  return min_lanes(max_lanes(value, BROADCAST(low)), BROADCAST(high));
}

// exp(-x) is a Taylor polynomial of exp(-x / 32), squared five times.
static inline Vector sigmoid(Vector x) {
  Vector t = clip_lanes(-x * (1.f / 32), -1, 1),
         power = 1 + t * (1 + t * (.5f + t * (1.f / 6 + t * (1.f / 24 + t * (1.f / 120)))));
  for (int i = 0; i < 5; i++) power *= power;
  return 1 / (1 + power);
}

// ---- Controllers ----
// Each source (the sensors, then the neurons) has one vector of synapses. Lanes 0 to 5 are the
// synapses to the neurons, and lanes 6 and 7 those to the motors.

enum { NEURON_COUNT = 6, LANE_COUNT = 8, MAX_SOURCES = 14, LEFT_MOTOR = 6, RIGHT_MOTOR = 7 };
// A plastic synapse's genes. A fixed synapse has only WEIGHT. A condition has four bounds.
enum { WEIGHT = 0, PRE_TERM = 0, POST_TERM, PRODUCT_TERM, GROWTH_CONDITION,
       PRUNING_CONDITION = GROWTH_CONDITION + 4, MAX_SYNAPSE_GENES = PRUNING_CONDITION + 4 };

typedef struct {
  Vector genes[MAX_SYNAPSE_GENES][MAX_SOURCES], bias, rate;
  Mask can_exist[MAX_SOURCES];
} Parameters;

typedef struct {
  Vector weights[MAX_SOURCES], potential, activation;
  Mask is_alive[MAX_SOURCES];
  Words rng_state;
} Network;

static int get_mirror_source(int source) {
  if (source >= sensor_count) return sensor_count + ((source - sensor_count) ^ 1);
  if (source >= 6) return 13 - source;  // The two signal sensors.
  return (sensor_count == 8 ? 6 : sensor_count) - 1 - source;
}

static inline int get_gene_scale(int gene) {
  return controller == FIXED ? 5 : gene < GROWTH_CONDITION ? 1 : 8;
}

// Fill `parameters` with a bilaterally symmetric network, and set `gene_count`.
static void decode_genome(const float* genome, Parameters* parameters) {
  memset(parameters, 0, sizeof *parameters);
  int index = 0;
  int synapse_gene_count = controller == FIXED ? 1 : controller == PLASTIC ? 3 : MAX_SYNAPSE_GENES;
  for (int i = 0; i < NEURON_COUNT; i += 2) {
    parameters->bias[i] = parameters->bias[i + 1] = 5 * genome[index++];
    parameters->rate[i] = parameters->rate[i + 1] = .5f / (1.5f + .5f * genome[index++]);
  }
  for (int source = 0; source < sensor_count + NEURON_COUNT; source++)
    for (int lane = 0; lane < (source < sensor_count ? NEURON_COUNT : LANE_COUNT); lane += 2) {
      int mirror = get_mirror_source(source);
      parameters->can_exist[source][lane] = parameters->can_exist[mirror][lane + 1] = -1;
      for (int gene = 0; gene < synapse_gene_count; gene++)
        parameters->genes[gene][source][lane] = parameters->genes[gene][mirror][lane + 1] =
            genome[index++] * get_gene_scale(gene);
    }
  gene_count = index;
}

static void reset_network(Parameters* parameters, Network* network) {
  memset(network, 0, sizeof *network);
  for (int lane = 0; lane < LANE_COUNT; lane++)
    network->rng_state[lane] = (unsigned)(sample_unit() * 16777215) * 256 + 1 + lane;
  for (int source = 0; source < sensor_count + NEURON_COUNT; source++)
    for (int lane = 0; lane < LANE_COUNT; lane++)
      if (parameters->can_exist[source][lane]) {
        network->weights[source][lane] =
            controller == FIXED ? parameters->genes[WEIGHT][source][lane] : sample_uniform(-8, 8);
        network->is_alive[source][lane] =
            (controller != GROWTH_PRUNING || sample_unit() < birth_connectivity) ? -1 : 0;
      }
  network->activation = sigmoid(parameters->bias);
}

// Return eight samples of U[0, 1), from xorshift32.
static inline Vector sample_unit_lanes(Network* network) {
  Words state = network->rng_state;
  state ^= state << 13;
  state ^= state >> 17;
  state ^= state << 5;
  network->rng_state = state;
  return __builtin_convertvector((Mask)(state >> 8), Vector) * 0x1p-24f;
}

// Return the lanes whose `pre` and `post` activations are within the bounds of `condition`.
static inline Mask test_condition(Parameters* parameters, int condition, int source, float pre,
                                  Vector post) {
  return (pre >= parameters->genes[condition][source]) &
         (pre <= parameters->genes[condition + 1][source]) &
         (post >= parameters->genes[condition + 2][source]) &
         (post <= parameters->genes[condition + 3][source]);
}

static inline void update_weights(Parameters* parameters, Network* network, int source, float pre,
                                  Vector post) {
  Vector drive = parameters->genes[PRE_TERM][source] * pre +
                 (parameters->genes[POST_TERM][source] +
                  parameters->genes[PRODUCT_TERM][source] * pre) * post,
         weight = network->weights[source];
  network->weights[source] =
      select_lanes(network->is_alive[source],
                   weight + .5f * (drive - max_lanes(drive, -drive) * weight * .125f), weight);
}

static inline void grow_and_prune(Parameters* parameters, Network* network, int source, float pre,
                                  Vector post) {
  Mask may_flip = (test_condition(parameters, GROWTH_CONDITION, source, pre, post) &
                   ~network->is_alive[source] & parameters->can_exist[source]) |
                  (test_condition(parameters, PRUNING_CONDITION, source, pre, post) &
                   network->is_alive[source]);
  if (any_lane(may_flip))
    network->is_alive[source] ^= may_flip & (sample_unit_lanes(network) < .1f);
}

static inline void step_network(Parameters* parameters, Network* network, Vector readings) {
  float inputs[2 * LANE_COUNT];
  Vector sensors = clip_lanes(readings + 2 * sample_unit_lanes(network) - 1, 0, 10) * .1f,
         sum = {0};
  memcpy(inputs, &sensors, sizeof(Vector));
  memcpy(inputs + sensor_count, &network->activation, sizeof(Vector));
  for (int source = 0; source < sensor_count + NEURON_COUNT; source++)
    sum += (Vector)((Mask)network->weights[source] & network->is_alive[source]) * inputs[source];
  network->potential =
      clip_lanes(network->potential + parameters->rate * (sum - network->potential) +
                     (sample_unit_lanes(network) * .02f - .01f),
                 -8, 8);
  Vector post = network->activation =
      select_lanes((Mask){0, 0, 0, 0, 0, 0, -1, -1}, clip_lanes(sum, 0, 1),
                   sigmoid(network->potential + parameters->bias));
  if (controller == FIXED) return;
  for (int source = 0; source < sensor_count + NEURON_COUNT; source++) {
    update_weights(parameters, network, source, inputs[source], post);
    if (controller == GROWTH_PRUNING)
      grow_and_prune(parameters, network, source, inputs[source], post);
  }
}

// ---- The robot and its walls ----

// An axis-aligned segment: `position` is its constant coordinate, and the other runs low to high.
typedef struct {
  float position, low, high;
} Wall;

// The heading is (sin, cos), clockwise from the y axis.
typedef struct {
  int horizontal_count, vertical_count, hit_count;
  Wall horizontal[12], vertical[12];
  float x, y, cos, sin, speed, radius;
} World;

static Vector ray_cos, ray_sin;

static void add_horizontal_wall(World* world, float y, float start, float end) {
  world->horizontal[world->horizontal_count++] = (Wall){y, fminf(start, end), fmaxf(start, end)};
}

static void add_vertical_wall(World* world, float x, float start, float end) {
  world->vertical[world->vertical_count++] = (Wall){x, fminf(start, end), fmaxf(start, end)};
}

static void set_heading(World* world, float angle) {
  world->cos = cosf(angle);
  world->sin = sinf(angle);
}

static inline float get_distance(World* world, float x, float y) {
  return sqrtf((x - world->x) * (x - world->x) + (y - world->y) * (y - world->y));
}

static float get_collision_factor(World* world) { return 1 - fminf(world->hit_count, 500) / 500; }

// Return each ray's `distance` if it meets `wall` there, at `crossing`, and otherwise `range`.
static inline Vector select_hits(Wall* wall, Vector distance, Vector crossing, float range) {
  return select_lanes((distance > 0) & (crossing >= wall->low) & (crossing <= wall->high), distance,
                      BROADCAST(range));
}

// Return each ray's reading, from 10 at a wall to 0 at `range`.
static inline Vector read_rays(World* world, float range) {
  Vector dx = world->sin * ray_cos + world->cos * ray_sin,
         dy = world->cos * ray_cos - world->sin * ray_sin, inverse_dx = 1 / dx,
         inverse_dy = 1 / dy, nearest = BROADCAST(range);
  for (int i = 0; i < world->horizontal_count; i++) {
    Vector distance = (world->horizontal[i].position - world->y) * inverse_dy;
    nearest = min_lanes(
        nearest, select_hits(&world->horizontal[i], distance, world->x + distance * dx, range));
  }
  for (int i = 0; i < world->vertical_count; i++) {
    Vector distance = (world->vertical[i].position - world->x) * inverse_dx;
    nearest = min_lanes(
        nearest, select_hits(&world->vertical[i], distance, world->y + distance * dy, range));
  }
  return 10 - nearest * (10 / range);
}

// Turn by a small `angle`, with Taylor polynomials and one Newton step of normalisation.
static inline void rotate_heading(World* world, float angle) {
  float turn_cos = 1 - angle * angle * .5f + angle * angle * angle * angle * (1.f / 24),
        turn_sin = angle - angle * angle * angle * (1.f / 6),
        new_cos = world->cos * turn_cos - world->sin * turn_sin,
        new_sin = world->sin * turn_cos + world->cos * turn_sin,
        scale = 1.5f - .5f * (new_cos * new_cos + new_sin * new_sin);
  world->cos = new_cos * scale;
  world->sin = new_sin * scale;
}

static inline void move_robot(World* world, Network* network) {
  float left = clip(.5f * network->activation[LEFT_MOTOR] + sample_uniform(-.05, .05), 0, .5),
        right = clip(.5f * network->activation[RIGHT_MOTOR] + sample_uniform(-.05, .05), 0, .5);
  rotate_heading(world, pace * .5f * world->radius * (left - right) * .05f);
  world->speed += .5f * (-.9f * world->speed + left + right);
  float vx = pace * world->speed * world->sin, vy = pace * world->speed * world->cos;
  int has_hit = 0;
  for (int i = 0; i < world->horizontal_count; i++) {
    float gap = world->horizontal[i].position - world->y;
    if (fabsf(gap) < world->radius && world->x >= world->horizontal[i].low &&
        world->x <= world->horizontal[i].high) {
      vy = (gap > 0 ? -.5f : .5f) * fabsf(vy);
      has_hit = 1;
    }
  }
  for (int i = 0; i < world->vertical_count; i++) {
    float gap = world->vertical[i].position - world->x;
    if (fabsf(gap) < world->radius && world->y >= world->vertical[i].low &&
        world->y <= world->vertical[i].high) {
      vx = (gap > 0 ? -.5f : .5f) * fabsf(vx);
      has_hit = 1;
    }
  }
  world->x += .5f * vx;
  world->y += .5f * vy;
  world->hit_count += has_hit;
}

// ---- Phototaxis ----

static inline Vector read_light(World* world, float light_x, float light_y) {
  float distance = get_distance(world, light_x, light_y),
        bearing = atan2f((light_x - world->x) * world->cos - (light_y - world->y) * world->sin,
                         (light_x - world->x) * world->sin + (light_y - world->y) * world->cos);
  Vector readings = {0};
  for (int i = 0; i < 2; i++) {
    float offset = fabsf(bearing - (i ? 3 : -3) * PI / 8);
    readings[i] = 10 * (1 - clip(offset / (PI / 2), 0, 1)) * (1 - clip(distance / 200, 0, 1));
  }
  return readings;
}

static float run_phototaxis(Parameters* parameters, Network* network, World world) {
  int length = 2 * sample_uniform(200, 400), goal_count = 0;
  float start_distance = sample_uniform(80, 120), angle = sample_uniform(0, 2 * PI),
        goal_x = start_distance * sinf(angle), goal_y = start_distance * cosf(angle), approach = 0,
        spin = 0;
  set_heading(&world, sample_uniform(-PI, PI));
  for (int step = 0; step < length; step++) {
    step_network(parameters, network, read_light(&world, goal_x, goal_y));
    move_robot(&world, network);
    spin += network->activation[LEFT_MOTOR] - network->activation[RIGHT_MOTOR];
    float distance = get_distance(&world, goal_x, goal_y);
    approach += 1 - distance / start_distance;
    if (distance < 15) {
      goal_count++;
      start_distance = sample_uniform(80, 120);
      angle = sample_uniform(0, 2 * PI);
      goal_x = world.x + start_distance * sinf(angle);
      goal_y = world.y + start_distance * cosf(angle);
    }
  }
  step_count += length;
  spin *= .125f / length;
  return 1000.f * goal_count / length + (1 - spin * spin) * approach / length;
}

// ---- Corridor and PredictableChange ----

// Three sections: up to `turn_y`, left to `turn_x`, and up to `end_y`.
typedef struct {
  float half_widths[3], turn_x, turn_y, end_y;
} Corridor;

static inline Corridor build_corridor(World* world) {
  float lengths[3], half[3];
  for (int i = 0; i < 3; i++) {
    lengths[i] = sample_uniform(50, 250);
    half[i] = sample_uniform(10, 20);
  }
  float turn_x = -lengths[1], turn_y = lengths[0], end_y = lengths[0] + lengths[2];
  add_horizontal_wall(world, 0, -half[0], half[0]);
  add_vertical_wall(world, half[0], 0, turn_y + half[1]);
  add_vertical_wall(world, -half[0], 0, turn_y - half[1]);
  add_horizontal_wall(world, turn_y + half[1], half[0], turn_x + half[2]);
  add_horizontal_wall(world, turn_y - half[1], -half[0], turn_x - half[2]);
  add_vertical_wall(world, turn_x + half[2], turn_y + half[1], end_y);
  add_vertical_wall(world, turn_x - half[2], turn_y - half[1], end_y);
  if (task == CORRIDOR) add_horizontal_wall(world, end_y, turn_x - half[2], turn_x + half[2]);
  return (Corridor){{half[0], half[1], half[2]}, turn_x, turn_y, end_y};
}

// Add a square block as the next goal. Each block after the first replaces all walls.
static inline void add_block(World* world, int is_first, float end_y, float* x, float* y) {
  if (is_first) {
    *x = world->x + sample_uniform(-100, 100);
    *y = end_y + sample_uniform(25, 225);
  } else {
    world->horizontal_count = world->vertical_count = 0;
    do {
      *x = world->x + sample_uniform(-100, 100);
      *y = world->y + sample_uniform(-100, 100);
    } while (get_distance(world, *x, *y) < 30);
  }
  float half_size = sample_uniform(2.5, 7.5);
  for (int side = -1; side < 2; side += 2) {
    add_horizontal_wall(world, *y + side * half_size, *x - half_size, *x + half_size);
    add_vertical_wall(world, *x + side * half_size, *y - half_size, *y + half_size);
  }
}

static float run_corridor(Parameters* parameters, Network* network, World world) {
  Corridor corridor = build_corridor(&world);
  set_heading(&world, sample_uniform(-PI, PI));
  world.x = sample_uniform(-5, 5);
  world.y = corridor.half_widths[0] + sample_uniform(-5, 5);
  float goal_x = 0, goal_y = corridor.turn_y,
        start_distance = get_distance(&world, goal_x, goal_y), approach = 0;
  int goal_count = 0, length = 600, first_goal_step = 0;
  for (int step = 0; step < length; step++) {
    step_network(parameters, network, read_rays(&world, 200));
    move_robot(&world, network);
    float distance = get_distance(&world, goal_x, goal_y);
    approach += 1 - distance / start_distance;
    if (distance >= 30 || (task == CORRIDOR && goal_count == 3)) continue;
    if (++goal_count == 1) {
      first_goal_step = step + 1;
      length = first_goal_step + (task == PREDICTABLE_CHANGE ? 1200 : 400);
      approach = 0;
      goal_x = corridor.turn_x;
    } else if (goal_count == 2)
      goal_y =
          task == PREDICTABLE_CHANGE ? corridor.end_y : corridor.end_y - corridor.half_widths[2];
    else if (task == CORRIDOR)
      continue;
    else
      add_block(&world, goal_count == 3, corridor.end_y, &goal_x, &goal_y);
    start_distance = get_distance(&world, goal_x, goal_y);
  }
  step_count += length;
  last_goal_count = goal_count;
  int goal_points = task == PREDICTABLE_CHANGE ? 250 : 100;
  return get_collision_factor(&world) *
         (goal_count
              ? goal_points * goal_count / (length * .5f) + approach / (length - first_goal_step)
              : .01f * approach / length);
}

// ---- Mazes ----

// A stem leads up to a bar with two arms. In a double T, each arm ends in a pair of legs.
typedef struct {
  float stem_length, stem_half_width, arm_length, bar_width, leg_width, leg_length, bar_y;
} Maze;

static inline Maze build_maze(World* world, int is_wide, int is_double) {
  float stem = sample_uniform(140, 160),
        half_width = (is_wide ? sample_uniform(95, 105) : sample_uniform(25, 35)) / 2,
        arm = sample_uniform(90, 110), bar = sample_uniform(25, 35),
        leg_width = sample_uniform(25, 35), leg = is_double ? sample_uniform(90, 110) : bar / 2,
        bar_y = stem + bar / 2, inner_x = is_double ? arm - leg_width : arm;
  add_horizontal_wall(world, 0, -half_width, half_width);
  add_horizontal_wall(world, stem + bar, -inner_x, inner_x);
  for (int side = -1; side < 2; side += 2) {
    add_vertical_wall(world, side * half_width, 0, stem);
    add_vertical_wall(world, side * arm, bar_y - leg, bar_y + leg);
    add_horizontal_wall(world, stem, side * half_width, side * inner_x);
    if (is_double) {
      add_vertical_wall(world, side * inner_x, stem + bar, bar_y + leg);
      add_vertical_wall(world, side * inner_x, bar_y - leg, stem);
      add_horizontal_wall(world, bar_y + leg, side * inner_x, side * arm);
      add_horizontal_wall(world, bar_y - leg, side * inner_x, side * arm);
    }
  }
  return (Maze){stem, half_width, arm, bar, leg_width, leg, bar_y};
}

// Return the side that is signalled at the robot's position, or 0.
static inline int read_signal(World* world, Maze* maze, int turn, int signal, int second_turn) {
  int side = world->y > .25f * maze->stem_length && world->y < .75f * maze->stem_length &&
                     fabsf(world->x) < maze->stem_half_width
                 ? signal
                 : 0;
  if (second_turn && world->y > maze->stem_length && turn * world->x > .25f * maze->arm_length &&
      turn * world->x < .75f * maze->arm_length)
    side = second_turn;
  return side;
}

// Turns and signals are -1 for left and 1 for right. A `signal` of 0 is none, and a `second_turn`
// of 0 makes a single T.
static float run_maze(Parameters* parameters, Network* network, World world, int turn, int signal,
                      int is_wide, int second_turn) {
  Maze maze = build_maze(&world, is_wide, second_turn);
  set_heading(&world, sample_uniform(-PI, PI));
  world.x = sample_uniform(-5, 5);
  world.y = sample_uniform(10, 20);
  float goal_x = turn * (maze.arm_length - (second_turn ? maze.leg_width : maze.bar_width) / 2),
        goal_y = maze.bar_y, start_distance = get_distance(&world, goal_x, goal_y);
  int is_recentred = 0, bonus = 0, length = second_turn ? 500 : 300;
  for (int step = 0; step < length; step++) {
    Vector readings = read_rays(&world, 100);
    int signalled_side = read_signal(&world, &maze, turn, signal, second_turn);
    readings[6] = signalled_side < 0 ? 9 : 1;
    readings[7] = signalled_side > 0 ? 9 : 1;
    step_network(parameters, network, readings);
    move_robot(&world, network);
    if (!is_recentred && world.y >= .9f * maze.stem_length) {
      is_recentred = 1;
      world.x = sample_uniform(-1, 1);
      set_heading(&world, sample_uniform(-.2, .2));
    }
    if (second_turn && !bonus && get_distance(&world, goal_x, goal_y) < 30) {
      bonus = 1;
      goal_y = maze.bar_y - turn * second_turn * (maze.leg_length - maze.leg_width / 2);
      start_distance = get_distance(&world, goal_x, goal_y);
    }
  }
  step_count += length;
  return bonus + get_collision_factor(&world) *
                     (start_distance - get_distance(&world, goal_x, goal_y)) / start_distance;
}

// ---- Episodes and trials ----

static float run_episode(Parameters* parameters, int scenario) {
  static const int TURNS[4][4] = {{-1, 1, -1, 1}, {1, -1, 1, -1}, {-1, -1, 1, 1}, {1, 1, -1, -1}};
  // Bit 1 is a double T's first turn, and bit 0 its second.
  static const int TURN_PAIRS[4][4] = {{0, 1, 3, 2}, {1, 3, 0, 2}, {3, 0, 1, 2}, {2, 0, 3, 1}};
  Network network;
  reset_network(parameters, &network);
  World world = {.radius = sample_uniform(3, 7)};
  if (task == PHOTOTAXIS) return run_phototaxis(parameters, &network, world);
  if (task < T_MAZE) return run_corridor(parameters, &network, world);
  int maze_count = task == RELEARNING ? 8 : 4, is_wide = scenario > 3;
  float total = 0;
  for (int i = 0; i < maze_count; i++) {
    int turn = TURNS[scenario % 4][i % 4], pair = TURN_PAIRS[scenario % 4][i % 4];
    if (task == DOUBLE_T_MAZE) {
      turn = pair & 2 ? 1 : -1;
      total += run_maze(parameters, &network, world, turn, turn, 0, pair & 1 ? 1 : -1);
    } else if (task == LEARNING || task == RELEARNING) {
      turn = (scenario >> (i / 4)) & 1 ? 1 : -1;
      total += run_maze(parameters, &network, world, turn, i % 4 ? 0 : turn, 0, 0);
    } else
      total += run_maze(parameters, &network, world, is_wide ? -turn : turn, turn, is_wide, 0);
  }
  return total / maze_count;
}

// Return the fitness of one trial, and write its mean goal count to `mean_goals`.
static float run_trial(Parameters* parameters, float* mean_goals) {
  int episode_count = task == PHOTOTAXIS ? 5 : task == FLEXIBILITY ? 8 : 4;
  float mean = 0, worst = 1e9;
  *mean_goals = 0;
  for (int scenario = 0; scenario < episode_count; scenario++) {
    float fitness = run_episode(parameters, scenario);
    mean += fitness / episode_count;
    worst = fminf(worst, fitness);
    *mean_goals += last_goal_count / episode_count;
  }
  return task == PHOTOTAXIS ? .5f * (mean + worst) : mean;
}

// ---- The genetic algorithm ----

enum { POPULATION = 30, ELITE_COUNT = 3, MAX_GENES = 540, SCORING_TRIAL_COUNT = 25 };
static float population[POPULATION][MAX_GENES], offspring[POPULATION][MAX_GENES];
static Parameters decoded;

// Move `genome` in a random direction, and resample a few of its genes.
static void mutate_genome(float* genome) {
  float direction[MAX_GENES], squared_norm = 0;
  for (int i = 0; i < gene_count; i++) {
    direction[i] = sample_normal();
    squared_norm += direction[i] * direction[i];
  }
  float scale = sample_normal() * sqrtf(.5f / squared_norm);
  for (int i = 0; i < gene_count; i++)
    genome[i] = sample_unit() < .006f ? sample_uniform(-1, 1)
                                      : clip(genome[i] + scale * direction[i], -1, 1);
}

static void run_generation(void) {
  float fitness[POPULATION], mean_goals;
  int order[POPULATION];
  for (int i = 0; i < POPULATION; i++) {
    decode_genome(population[i], &decoded);
    fitness[i] = run_trial(&decoded, &mean_goals);
  }
  rank_by_fitness(fitness, order, POPULATION);
  for (int i = 0; i < POPULATION; i++) {
    int rank = i < ELITE_COUNT ? i : sample_rank(POPULATION);
    memcpy(offspring[i], population[order[rank]], sizeof offspring[i]);
    if (i >= ELITE_COUNT) mutate_genome(offspring[i]);
  }
  memcpy(population, offspring, sizeof offspring);
}

// Return the score of the genome with the best mean fitness over SCORING_TRIAL_COUNT trials.
static float score_population(void) {
  float best_fitness = -1e9, best_goals = 0;
  for (int i = 0; i < POPULATION; i++) {
    decode_genome(population[i], &decoded);
    float fitness = 0, goals = 0, trial_goals;
    for (int trial = 0; trial < SCORING_TRIAL_COUNT; trial++) {
      fitness += run_trial(&decoded, &trial_goals) / SCORING_TRIAL_COUNT;
      goals += trial_goals / SCORING_TRIAL_COUNT;
    }
    if (fitness > best_fitness) {
      best_fitness = fitness;
      best_goals = goals;
    }
  }
  return task == PREDICTABLE_CHANGE ? 250 * best_goals : best_fitness;
}

static float run_evolution(int generation_count) {
  for (int i = 0; i < POPULATION; i++)
    for (int gene = 0; gene < gene_count; gene++) population[i][gene] = sample_uniform(-1, 1);
  for (int generation = 1; generation < generation_count; generation++) {
    wait_for_turn();
    run_generation();
  }
  wait_for_turn();
  return score_population();
}

int main(int argc, char** argv) {
  check_arguments(argc, argv);
  task = find_name(argv[1], TASK_NAMES, LENGTH(TASK_NAMES));
  controller = find_name(argv[2], CONTROLLER_NAMES, LENGTH(CONTROLLER_NAMES));
  sensor_count = task == PHOTOTAXIS ? 2 : task < T_MAZE ? 6 : 8;
  pace = task == PHOTOTAXIS ? 1 : 2;
  for (int i = 5; i < argc; i++) {
    sscanf(argv[i], "gamma=%f", &birth_connectivity);
    sscanf(argv[i], "pace=%f", &pace);
  }
  for (int i = 0; i < LANE_COUNT; i++) {
    ray_cos[i] = cosf(-PI / 4 + i * PI / 10);
    ray_sin[i] = sinf(-PI / 4 + i * PI / 10);
  }
  decode_genome(population[0], &decoded);  // Sets gene_count.
  report_runs(argc, argv, run_evolution);
}
