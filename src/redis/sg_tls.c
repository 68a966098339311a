#include "redis/sg_tls.h"

#include <ngx_event.h>


#if (NGX_SSL)

#include <openssl/ssl.h>
#include <openssl/x509v3.h>


#define SG_TLS_CHAIN_DEPTH 8


static bool
sg_tls_load_authorities(ngx_conf_t *cf, sg_redis_conf_t *conf)
{
    if (conf->ca.len == 0) {
        return SSL_CTX_set_default_verify_paths(conf->ssl->ctx);
    }

    return ngx_ssl_trusted_certificate(cf, conf->ssl, &conf->ca,
                                       SG_TLS_CHAIN_DEPTH)
           == NGX_OK;
}


ngx_int_t
sg_tls_configure(ngx_conf_t *cf, sg_redis_conf_t *conf)
{
    ngx_ssl_t          *ssl;
    ngx_pool_cleanup_t *cleanup;

    ssl = conf->ssl = ngx_pcalloc(cf->pool, sizeof(ngx_ssl_t));
    cleanup = ngx_pool_cleanup_add(cf->pool, 0);

    if (ssl == NULL || cleanup == NULL) {
        return NGX_ERROR;
    }

    ssl->log = cf->log;

    if (ngx_ssl_create(ssl, NGX_SSL_TLSv1_2 | NGX_SSL_TLSv1_3, NULL) != NGX_OK)
    {
        return NGX_ERROR;
    }

    cleanup->handler = ngx_ssl_cleanup_ctx;
    cleanup->data = ssl;

    /* The output buffer may grow, and so move, while a write is pending. */

    SSL_CTX_set_mode(ssl->ctx, SSL_MODE_ENABLE_PARTIAL_WRITE
                                   | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);

    if (!sg_tls_load_authorities(cf, conf)
        || (conf->cert.len
            && ngx_ssl_certificate(cf, ssl, &conf->cert,
                                   conf->key.len ? &conf->key : &conf->cert,
                                   NULL)
                   != NGX_OK))
    {
        ngx_conf_log_error(NGX_LOG_EMERG, cf, 0,
                           "cannot load the certificates for Redis");
        return NGX_ERROR;
    }

    return NGX_OK;
}


void
sg_tls_start(ngx_connection_t *c, sg_redis_conf_t *conf,
             const sg_endpoint_t *endpoint, ngx_connection_handler_pt done)
{
    c->pool = ngx_create_pool(256, c->log);

    if (c->pool
        && ngx_ssl_create_connection(conf->ssl, c, NGX_SSL_CLIENT) == NGX_OK
        && (!endpoint->is_name
            || SSL_set_tlsext_host_name(c->ssl->connection, endpoint->host))
        && ngx_ssl_handshake(c) == NGX_AGAIN)
    {
        c->ssl->handler = done;
        return;
    }

    done(c);
}


static bool
sg_tls_names(X509 *certificate, const sg_endpoint_t *endpoint)
{
    return X509_check_ip_asc(certificate, endpoint->host, 0) == 1
           || X509_check_host(certificate, endpoint->host, 0, 0, NULL) == 1;
}


const char *
sg_tls_check(ngx_connection_t *c, sg_redis_conf_t *conf,
             const sg_endpoint_t *endpoint)
{
    bool  named;
    long  result;
    X509 *certificate;

    if (c->ssl == NULL || !c->ssl->handshaked) {
        return "the TLS handshake failed";
    }

    result = SSL_get_verify_result(c->ssl->connection);

    if (result != X509_V_OK) {
        return X509_verify_cert_error_string(result);
    }

    /*
     * The first seed's name is accepted too, since clusters often announce
     * addresses and share one certificate.
     */

    certificate = SSL_get_peer_certificate(c->ssl->connection);
    named = certificate
            && (sg_tls_names(certificate, endpoint)
                || sg_tls_names(certificate, conf->seeds.elts));

    X509_free(certificate);

    return named ? NULL : "its certificate is for another name";
}


void
sg_tls_close(ngx_connection_t *c)
{
    if (c->ssl) {
        c->ssl->no_wait_shutdown = 1;
        c->ssl->no_send_shutdown = 1;
        (void) ngx_ssl_shutdown(c);
    }

    if (c->pool) {
        ngx_destroy_pool(c->pool);
    }
}


#else


ngx_int_t
sg_tls_configure(ngx_conf_t *cf, sg_redis_conf_t *conf)
{
    ngx_conf_log_error(NGX_LOG_EMERG, cf, 0,
                       "\"rediss://\" needs an nginx that is built with SSL");

    return NGX_ERROR;
}

#endif
