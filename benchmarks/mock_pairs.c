/* Exact sums over pairs for mock_scatter.py, which lays out the catalogues. */

#define BINS 3

enum { X, Y, Z, EAST_X, EAST_Y, EAST_Z, NORTH_X, NORTH_Y, NORTH_Z, V1, V2 };
typedef struct { float t, x; } Shear;

/* The tangential and cross shear of point i of n, about the direction (dx, dy, dz). */
static inline Shear rotated(const float *p, long n, long i, float dx, float dy, float dz) {
    float west = -(dx * p[EAST_X * n + i] + dy * p[EAST_Y * n + i]);
    float north = dx * p[NORTH_X * n + i] + dy * p[NORTH_Y * n + i] + dz * p[NORTH_Z * n + i];
    float norm = 1 / (west * west + north * north + 1e-20f);
    float c = (west * west - north * north) * norm, s = 2 * west * north * norm;
    float e1 = p[V1 * n + i], e2 = p[V2 * n + i];
    return (Shear){-(e1 * c + e2 * s), e1 * s - e2 * c};
}

/* For each point of b, its pairs with the points of a in `count` spans of rows. `shears` is 0 for
   two scalars, 1 if b is a shear, and 2 if both are. `edges` are squared chords. */
static inline __attribute__((always_inline)) void
sum(int shears, const float *a, long n, const float *b, long m, const long *spans, long count,
    const float *edges, float (*out)[3][BINS]) {
    for (long j = 0; j < m; j++) {
        float pairs[BINS] = {0}, first[BINS] = {0}, second[BINS] = {0};
        for (const long *span = spans + 2 * count * j; span < spans + 2 * count * (j + 1); span += 2)
            for (long i = span[0]; i < span[1]; i++) {
                float dx = a[X * n + i] - b[X * m + j], dy = a[Y * n + i] - b[Y * m + j];
                float dz = a[Z * n + i] - b[Z * m + j], chord = dx * dx + dy * dy + dz * dz;
                float one = a[V1 * n + i], other = 0;
                if (shears) {
                    Shear g = rotated(b, m, j, dx, dy, dz), h = rotated(a, n, i, dx, dy, dz);
                    other = shears == 1 ? one * g.x : g.t * h.t - g.x * h.x;
                    one = shears == 1 ? one * g.t : g.t * h.t + g.x * h.x;
                }
                for (int k = 0; k < BINS; k++) {
                    float inside = (chord >= edges[k]) & (chord < edges[k + 1]);
                    pairs[k] += inside, first[k] += inside * one, second[k] += inside * other;
                }
            }
        for (int k = 0; k < BINS; k++)
            out[j][0][k] = pairs[k], out[j][1][k] = first[k], out[j][2][k] = second[k];
    }
}

void pair_sums(long shears, const float *a, long n, const float *b, long m, const long *spans,
               long count, const float *edges, float (*out)[3][BINS]) {
    if (shears == 0) sum(0, a, n, b, m, spans, count, edges, out);
    if (shears == 1) sum(1, a, n, b, m, spans, count, edges, out);
    if (shears == 2) sum(2, a, n, b, m, spans, count, edges, out);
}
