/* Preloaded into the proxy: the name redis.test has the address in the file `address`. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    if (!name || strcmp(name, "redis.test") != 0) return real(name, service, hints, found);

    char address[16];
    FILE *file = fopen("address", "r");
    if (!file) return EAI_NONAME;
    int fields = fscanf(file, "%15s", address);
    fclose(file);
    return fields == 1 ? real(address, service, hints, found) : EAI_NONAME;
}
