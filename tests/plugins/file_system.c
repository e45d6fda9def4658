/* For LD_PRELOAD: a file system that lacks something, or on which something happens meanwhile.
 *
 * MOCK_NO_EXCHANGE   renameat2 is refused, as on NFS.
 * MOCK_MOUNT         this absolute path is a mount point.
 * MOCK_FAILING_NAME  the first rename onto a path that ends in this fails.
 * MOCK_SIGNAL        this signal arrives at the first write into a draft.
 * MOCK_CUT           this file is cut short as soon as it is mapped.
 * MOCK_CUT_LATE      this file is cut short at the first write into a draft.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define MOCK __attribute__((visibility("default")))

static int Fail(int number) {
  errno = number;
  return -1;
}

static int IsUnder(const char* path, const char* folder) {
  return strncmp(path, folder, strlen(folder)) == 0 && path[strlen(folder)] == '/';
}

static int EndsWith(const char* text, const char* ending) {
  return strlen(text) >= strlen(ending) && strcmp(strchr(text, 0) - strlen(ending), ending) == 0;
}

static int IsOpenAs(int file, const char* part) {
  char link[64];
  char path[4096] = "";
  snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
  return readlink(link, path, sizeof(path) - 1) > 0 && strstr(path, part) != NULL;
}

MOCK int renameat2(int from_folder, const char* from, int to_folder, const char* to,
                   unsigned flags) {
  static int has_failed = 0;
  const char* mount = getenv("MOCK_MOUNT");
  const char* failing = getenv("MOCK_FAILING_NAME");
  if (flags != 0 && getenv("MOCK_NO_EXCHANGE") != NULL) return Fail(EINVAL);
  if (mount != NULL && IsUnder(from, mount) != IsUnder(to, mount)) return Fail(EXDEV);
  if (mount != NULL && (strcmp(from, mount) == 0 || strcmp(to, mount) == 0)) return Fail(EBUSY);
  if (failing != NULL && EndsWith(to, failing) && has_failed++ == 0) return Fail(EIO);
  return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}

MOCK int rename(const char* from, const char* to) {
  return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

MOCK ssize_t writev(int file, const struct iovec* parts, int count) {
  if (IsOpenAs(file, ".grapnel-draft-")) {
    const char* number = getenv("MOCK_SIGNAL");
    const char* cut = getenv("MOCK_CUT_LATE");
    if (number != NULL) raise((int)strtol(number, NULL, 10));
    if (cut != NULL && truncate(cut, 1) != 0) abort();
  }
  return syscall(SYS_writev, file, parts, count);
}

/* The program asks for the pages of a model right after it has mapped them. */
MOCK int madvise(void* start, size_t size, int advice) {
  const char* cut = getenv("MOCK_CUT");
  if (cut != NULL && advice == MADV_POPULATE_READ && truncate(cut, 0) != 0) abort();
  return (int)syscall(SYS_madvise, start, size, advice);
}
