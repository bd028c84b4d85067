/* Heavy in floating point: a ray tracer, with shadows and mirrors, over a field of spheres. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#define SPHERES 40
#define SIDE 1100

struct vector {
	double x, y, z;
};

static struct sphere {
	struct vector centre;
	double radius, mirror;
} spheres[SPHERES];

static double dot(struct vector a, struct vector b)
{
	return a.x * b.x + a.y * b.y + a.z * b.z;
}

static struct vector along(struct vector from, struct vector direction, double distance)
{
	return (struct vector){ from.x + direction.x * distance, from.y + direction.y * distance,
				from.z + direction.z * distance };
}

static struct vector unit(struct vector v)
{
	return along((struct vector){ 0, 0, 0 }, v, 1 / sqrt(dot(v, v)));
}

static const struct sphere *nearest(struct vector from, struct vector direction, double *distance)
{
	const struct sphere *found = NULL;
	*distance = INFINITY;
	for (const struct sphere *sphere = spheres; sphere < spheres + SPHERES; sphere++) {
		struct vector to = along(sphere->centre, from, -1);
		double ahead = dot(to, direction);
		double chord = sphere->radius * sphere->radius - dot(to, to) + ahead * ahead;
		if (ahead <= 0 || chord < 0)
			continue;
		double hit = ahead - sqrt(chord);
		if (hit > 1e-6 && hit < *distance) {
			*distance = hit;
			found = sphere;
		}
	}
	return found;
}

static double shade(struct vector from, struct vector direction, int bounces)
{
	static const struct vector sun = { 0.48, 0.8, -0.36 };
	double distance;
	const struct sphere *sphere = nearest(from, direction, &distance);
	if (!sphere)
		return direction.y > 0 ? 0.3 + direction.y / 2 : 0.1;
	struct vector at = along(from, direction, distance);
	struct vector normal = unit(along(at, sphere->centre, -1));
	double light = dot(normal, sun);
	if (light < 0 || nearest(at, sun, &distance))
		light = 0;
	if (bounces && sphere->mirror > 0.3)
		light += sphere->mirror *
			 shade(at, along(direction, normal, -2 * dot(direction, normal)),
			       bounces - 1);
	return pow(light + 0.05, 0.45);
}

int main(int argc, char **argv)
{
	double twist = argc > 1 && strcmp(argv[1], "eval") == 0 ? 2.1 : 2.4, sum = 0;
	for (int i = 0; i < SPHERES; i++)
		spheres[i] = (struct sphere){ { sin(i * twist) * i / 5, cos(i * twist) * i / 5,
						12 + i % 7 },
					      0.7 + i % 4 * 0.3,
					      i % 5 * 0.2 };
	for (int y = 0; y < 2 * SIDE; y++) {
		for (int x = 0; x < 2 * SIDE; x++) {
			struct vector pixel = { x - SIDE, SIDE - y, 1.6 * SIDE };
			sum += shade((struct vector){ 0, 0, 0 }, unit(pixel), 4);
		}
	}
	printf("%.0f\n", sum / 1000);
	return 0;
}
