/* Small macros, and ownership that ends with a scope. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_descriptor) __attribute__((unused))

/* Defines destructor##p, for CLEANUP() on a pointer. */
#define DEFINE_CLEANUP(type, destructor)                           \
	static inline void destructor##p(__typeof__(type) *object) \
	{                                                          \
		if (*object)                                       \
			destructor(*object);                       \
	}

DEFINE_CLEANUP(DIR *, closedir)
DEFINE_CLEANUP(FILE *, fclose)

/* Gives up ownership: yields the pointer, and leaves NULL in its variable. */
#define TAKE(pointer)                                  \
	__extension__({                                \
		__typeof__(pointer) taken = (pointer); \
		(pointer) = NULL;                      \
		taken;                                 \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_descriptor(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(take_fd(fd));
	errno = saved;
}

/* -errno after a failed call; never 0. */
static inline int last_error(void)
{
	int error = errno;

	return error > 0 ? -error : -EIO;
}

/* Makes room in *array, which has *capacity elements of size bytes, for count. New ones are zero.
 */
int array_reserve(void *array, size_t *capacity, size_t count, size_t size);
#define ARRAY_RESERVE(array, capacity, count) \
	array_reserve(&(array), &(capacity), (count), sizeof(__typeof__(*(array))))
