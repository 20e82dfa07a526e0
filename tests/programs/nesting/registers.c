/*
 * Exits with 0 if traced calls keep every value, over many blocks. It has its own traced versions
 * of what the writer calls in libc, and they spoil the vector registers.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 5000
#define TRACED __attribute__((noinline))
#define REQUIRE(condition) ((condition) ? (void)0 : (puts(#condition), exit(1)))

typedef double pair __attribute__((vector_size(16)));

static volatile long one = 1;

static void spoil(void)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx"))
		__asm__ volatile("vzeroall"
				 :
				 :
				 : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
				   "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14",
				   "xmm15");
#endif
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
TRACED void *memcpy(void *to, const void *from, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((volatile char *)to)[i] = ((const char *)from)[i];
	spoil();
	return to;
}

TRACED size_t strnlen(const char *text, size_t most)
{
	size_t length = 0;

	while (length < most && ((const volatile char *)text)[length])
		length++;
	spoil();
	return length;
}

TRACED int clock_gettime(clockid_t clock, struct timespec *now)
{
	spoil();
	return (int)syscall(SYS_clock_gettime, clock, now);
}

TRACED void *malloc(size_t size)
{
	static _Alignas(16) char heap[1 << 22];
	static size_t used;
	size_t at = __atomic_fetch_add(&used, (size + 31) & ~(size_t)15, __ATOMIC_RELAXED);

	return at + size <= sizeof(heap) ? heap + at : NULL;
}

TRACED void *calloc(size_t count, size_t size)
{
	return malloc(count * size + (size_t)one);
}

TRACED void free(void *block)
{
	(void)block;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

TRACED static __int128 integers(long a, long b, long c, long d, long e, long f, long g)
{
	return (__int128)(a + 2 * b + 3 * c) << 64 | (4 * d + 5 * e + 6 * f + 7 * g);
}

TRACED static double variadic(int count, ...)
{
	double sum = 0;
	va_list list;

	va_start(list, count);
	while (count--)
		sum = sum * 2 + va_arg(list, double);
	va_end(list);
	return sum;
}

TRACED static long double extended(long double value)
{
	return value / 3;
}
TRACED static pair vector(pair a, pair b)
{
	return a * b;
}

static void check_values(void)
{
	long n = one;
	double x = (double)n;
	pair product;

	close(-7);
	errno = EDOM;
	REQUIRE(integers(n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6) ==
		((__int128)14 << 64 | 126));
	REQUIRE(variadic(8, x, 0.0, x, 0.0, x, 0.0, x, x / 2) == 170.5);
	REQUIRE(extended(n) == 1.0L / 3);
	product = vector((pair){ x, x + 1 }, (pair){ x + 2, x + 3 });
	REQUIRE(product[0] == 3 && product[1] == 8);
	REQUIRE(*(volatile int *)&errno == EDOM);
}

#if defined(XRAY) && defined(__x86_64__)

#include <cpuid.h>

#define AREA_SIZE 2688
#define REGISTERS "rax, rdx, rcx, rsi, rdi, r8, r9, r11"

TRACED void empty(void)
{
	__asm__ volatile("");
}
TRACED void passes(void)
{
	empty();
}

_Alignas(64) unsigned char before[AREA_SIZE], after[AREA_SIZE], usual[AREA_SIZE];
uint64_t integers_after[8];

/* Calls passes() with the state in before, and the stack out of line by skew. */
void call_with_state(long skew);
__asm__(".pushsection .text\n"
	"call_with_state: push %rbx; mov %rdi, %rbx; sub %rbx, %rsp\n"
	"mov $0xe7, %eax; xor %edx, %edx; xsave64 usual(%rip); xrstor64 before(%rip)\n"
	".set n, 0; .irp r, " REGISTERS "; mov $-100 - n, %\\r; .set n, n + 1; .endr\n"
	"call passes\n"
	".set n, 0; .irp r, " REGISTERS
	"; mov %\\r, integers_after + n(%rip); .set n, n + 8; .endr\n"
	"mov $0xe7, %eax; xor %edx, %edx; xsave64 after(%rip); xrstor64 usual(%rip)\n"
	"add %rbx, %rsp; pop %rbx; ret\n"
	".popsection");

static void scribble(size_t from, size_t size)
{
	for (size_t i = from; i < from + size; i++)
		before[i] = (unsigned char)(i * 7 | 1);
}

/* Two x87 values, rounding towards zero, and a pattern in every vector and mask register. */
static void prepare_state(void)
{
	unsigned size, offset, enabled, unused;

	__asm__ volatile("fld1; fldpi; xsave64 %0; fstp %%st; fstp %%st"
			 : "+m"(before)
			 : "a"(0xe7), "d"(0));
	__asm__("xgetbv" : "=a"(enabled), "=d"(unused) : "c"(0));
	before[25] |= 0x60;
	scribble(160, 256);
	for (unsigned component = 2; component < 8; component++)
		if ((enabled & 0xe7) >> component & 1) {
			__cpuid_count(13, component, size, offset, unused, unused);
			scribble(offset, size);
		}
	before[512] = enabled & 0xe7;
}

static void check_state(long skew)
{
	if (!__builtin_cpu_supports("avx"))
		return;
	if (!before[512])
		prepare_state();
	call_with_state(skew);
	for (int i = 0; i < 8; i++)
		REQUIRE(integers_after[i] == (uint64_t)(-100 - i));
	REQUIRE(memcmp(before, after, 5) == 0);
	REQUIRE(memcmp(before + 24, after + 24, 416 - 24) == 0);
	REQUIRE(memcmp(before + 576, after + 576, AREA_SIZE - 576) == 0);
}

#else
#define check_state(skew) ((void)0)
#endif

static void check_all(int unused)
{
	(void)unused;
	for (int i = 0; i < ROUNDS; i++) {
		check_state(i % 16);
		check_values();
	}
}

/* With so many keys taken, glibc allocates when a thread first sets a later one. */
static void take_keys(void)
{
	pthread_key_t key;

	for (int i = 0; i < 40; i++)
		pthread_key_create(&key, NULL);
}

__attribute__((used, section(".preinit_array"))) static void (*const first)(void) = take_keys;

static void *check_in_thread(void *unused)
{
	static struct {
		char below[4096], stack[16384];
	} memory;

	check_all(0);
	sigaltstack(&(stack_t){ .ss_sp = memory.stack, .ss_size = sizeof(memory.stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = check_all, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	for (size_t i = 0; i < sizeof(memory.below); i++)
		REQUIRE(!memory.below[i]);
	return unused;
}

int main(void)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, check_in_thread, NULL) || pthread_join(thread, NULL);
}
