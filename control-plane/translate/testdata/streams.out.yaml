configs:
  shop/edge:
    backends:
      shop/dns:53:
        name: dns
        namespace: shop
        port: 53
      shop/dns:53/UDP:
        name: dns
        namespace: shop
        port: 53
    certificates:
      shop/mq:
        chain: <cert mq>
        key: <key mq>
    endpoints:
      shop/dns:53:
        addresses:
        - 10.0.0.1:1053
      shop/dns:53/UDP:
        addresses:
        - 10.0.0.1:2053
    listeners:
      end:
        certificates:
        - shop/mq
        hostname: mq.test
        name: end
        port: 443
        protocol: TLS
      pass:
        hostname: '*.db.test'
        name: pass
        passthrough: true
        port: 443
        protocol: TLS
      tcp:
        name: tcp
        port: 53
        protocol: TCP
      udp:
        name: udp
        port: 53
        protocol: UDP
    routes:
      TCPRoute/shop/tcp:
        attachments:
        - listener: tcp
        kind: TCPRoute
        name: tcp
        namespace: shop
        rules:
        - targets:
          - backend: shop/dns:53
            weight: 1
      TLSRoute/shop/secure:
        attachments:
        - hostnames:
          - a.db.test
          listener: pass
        - hostnames:
          - mq.test
          listener: end
        kind: TLSRoute
        name: secure
        namespace: shop
        rules:
        - targets:
          - backend: shop/dns:53
            weight: 1
      UDPRoute/shop/udp:
        attachments:
        - listener: udp
        kind: UDPRoute
        name: udp
        namespace: shop
        rules:
        - targets:
          - backend: shop/dns:53/UDP
            weight: 1
          - weight: 1
fetched:
- Secret shop/mq
statuses:
  Gateway shop/edge:
    conditions:
    - ResolvedRefs=True
    listener end:
    - 1 of [TLSRoute]
    - Accepted=True
    - Conflicted=False
    - ResolvedRefs=True
    listener pass:
    - 1 of [TLSRoute]
    - Accepted=True
    - Conflicted=False
    - ResolvedRefs=True
    listener tcp:
    - 1 of [TCPRoute]
    - Accepted=True
    - Conflicted=False
    - ResolvedRefs=True
    listener udp:
    - 1 of [UDPRoute]
    - Accepted=True
    - Conflicted=False
    - ResolvedRefs=True
    sets:
    - "0"
  TCPRoute shop/tcp:
    Gateway edge:
    - Accepted=True
    - ResolvedRefs=True
    - 'PartiallyInvalid=True (UnsupportedValue) Dropped Rule: spec.rules[1]: a TCPRoute
      has one rule; move these backendRefs to the first'
  TLSRoute shop/secure:
    Gateway edge:
    - Accepted=True
    - ResolvedRefs=True
  UDPRoute shop/udp:
    Gateway edge:
    - Accepted=True
    - ResolvedRefs=False (UnsupportedProtocol) Port 8080 of Service shop/dns is not
      UDP; refer to a port that is
