configs:
  shop/edge:
    backends:
      shop/broken:80:
        name: broken
        namespace: shop
        port: 80
        tls:
          clientCertificate: shop/client
          serverName: inner.test
      shop/cart:1:
        name: cart
        namespace: shop
        port: 1
        tls:
          caCerts: <cert inner>
          clientCertificate: shop/client
          dnsNames:
          - a.test
          serverName: inner.test
          uris:
          - spiffe://test/cart
      shop/cart:2:
        name: cart
        namespace: shop
        port: 2
        tls:
          clientCertificate: shop/client
          serverName: inner.test
          systemRoots: true
      shop/odd:80:
        name: odd
        namespace: shop
        port: 80
        tls:
          clientCertificate: shop/client
          serverName: inner.test
    certificates:
      shop/client:
        chain: <cert client>
        key: <key client>
    endpoints:
      shop/broken:80: {}
      shop/cart:1: {}
      shop/cart:2: {}
      shop/odd:80: {}
    listeners:
      web:
        name: web
        port: 80
        protocol: HTTP
    routes:
      HTTPRoute/shop/all:
        attachments:
        - listener: web
        kind: HTTPRoute
        name: all
        namespace: shop
        rules:
        - targets:
          - backend: shop/cart:1
            weight: 1
          - backend: shop/cart:2
            weight: 1
          - backend: shop/broken:80
            weight: 1
          - backend: shop/odd:80
            weight: 1
  shop/second:
    backends:
      shop/cart:1:
        name: cart
        namespace: shop
        port: 1
        tls:
          caCerts: <cert inner>
          dnsNames:
          - a.test
          serverName: inner.test
          uris:
          - spiffe://test/cart
    endpoints:
      shop/cart:1: {}
    listeners:
      web:
        name: web
        port: 80
        protocol: HTTP
    routes:
      HTTPRoute/shop/one:
        attachments:
        - listener: web
        kind: HTTPRoute
        name: one
        namespace: shop
        rules:
        - targets:
          - backend: shop/cart:1
            weight: 1
fetched:
- ConfigMap shop/empty
- ConfigMap shop/inner
- Secret shop/absent
- Secret shop/client
statuses:
  BackendTLSPolicy shop/a-newer:
    Gateway edge:
    - Accepted=False (Conflicted) BackendTLSPolicy shop/z-older has the same target
      in Service shop/cart, and takes precedence; delete one of the two
    - ResolvedRefs=True
    Gateway second:
    - Accepted=False (Conflicted) BackendTLSPolicy shop/z-older has the same target
      in Service shop/cart, and takes precedence; delete one of the two
    - ResolvedRefs=True
  BackendTLSPolicy shop/broken:
    Gateway edge:
    - Accepted=False (NoValidCACertificate) No CA certificate is valid, so every request
      to the backend fails; see ResolvedRefs
    - ResolvedRefs=False (InvalidCACertificateRef) ConfigMap shop/empty has no ca.crt;
      add it, in PEM. Pod shop/inner cannot hold CA certificates; refer to a ConfigMap
      or a Secret
  BackendTLSPolicy shop/no-such-port:
    Gateway edge:
    - Accepted=False (TargetNotFound) Service shop/broken has no port named c; correct
      the sectionName
    - ResolvedRefs=True
  BackendTLSPolicy shop/odd:
    Gateway edge:
    - 'Accepted=False (Invalid) wellKnownCACertificates: only System is supported;
      use that, or caCertificateRefs'
    - ResolvedRefs=True
  BackendTLSPolicy shop/one-port:
    Gateway edge:
    - Accepted=True
    - ResolvedRefs=True
    Gateway second:
    - Accepted=True
    - ResolvedRefs=True
  BackendTLSPolicy shop/z-older:
    Gateway edge:
    - Accepted=True
    - ResolvedRefs=True
    Gateway second:
    - Accepted=True
    - ResolvedRefs=True
  Gateway shop/edge:
    conditions:
    - ResolvedRefs=True
    listener web:
    - 1 of [HTTPRoute GRPCRoute]
    - Accepted=True
    - Conflicted=False
    - ResolvedRefs=True
    sets:
    - "0"
  Gateway shop/second:
    conditions:
    - ResolvedRefs=False (InvalidClientCertificateRef) Secret shop/absent does not
      exist; create it, or correct the reference
    listener web:
    - 1 of [HTTPRoute GRPCRoute]
    - Accepted=True
    - Conflicted=False
    - ResolvedRefs=True
    sets:
    - "0"
  HTTPRoute shop/all:
    Gateway edge:
    - Accepted=True
    - ResolvedRefs=True
  HTTPRoute shop/one:
    Gateway second:
    - Accepted=True
    - ResolvedRefs=True
