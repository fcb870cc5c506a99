// Writes and reads through OpenSSL, with no peer. Its headers need not be installed.
#include <stddef.h>

void *TLS_client_method(void), *SSL_CTX_new(void *method), *SSL_new(void *context);
int SSL_write(void *ssl, const void *bytes, int count), SSL_get_error(void *ssl, int result);

int main(void)
{
    void *ssl = SSL_new(SSL_CTX_new(TLS_client_method()));
    return !SSL_get_error(ssl, SSL_write(ssl, "GET / and more", 5));
}
