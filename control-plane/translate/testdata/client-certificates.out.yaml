configs:
  shop/edge:
    certificates:
      shop/site:
        chain: <cert site>
        key: <key site>
    listeners:
      broken:
        clientAuth:
          optional: true
        hostname: broken.test
        name: broken
        port: 3443
        protocol: HTTPS
      lenient:
        certificates:
        - shop/site
        clientAuth:
          caCerts: <cert staff>
          optional: true
        hostname: lenient.test
        name: lenient
        port: 2443
        protocol: HTTPS
      open:
        certificates:
        - shop/site
        hostname: open.test
        name: open
        port: 1443
        protocol: HTTPS
      plain:
        name: plain
        port: 80
        protocol: HTTP
      strict:
        certificates:
        - shop/site
        clientAuth:
          caCerts: <cert staff><cert robots>
        hostname: strict.test
        name: strict
        port: 443
        protocol: HTTPS
fetched:
- ConfigMap shop/absent
- ConfigMap shop/staff
- Secret shop/robots
- Secret shop/site
statuses:
  Gateway shop/edge:
    conditions:
    - 'ResolvedRefs=False (ListenersNotResolved) See the ResolvedRefs condition of
      these listeners: lenient, broken'
    - InsecureFrontendValidationMode=True (ConfigurationChanged) Clients without a
      valid certificate are admitted; to refuse them, set the mode in spec.tls.frontend
      to AllowValidOnly
    listener broken:
    - 0 of [HTTPRoute GRPCRoute]
    - Accepted=False (NoValidCACertificate) No CA certificate in the Gateway's spec.tls.frontend
      is valid, so every handshake is refused; see ResolvedRefs
    - Conflicted=False
    - ResolvedRefs=False (InvalidCACertificateKind) Service shop/staff cannot hold
      CA certificates; refer to a ConfigMap or a Secret. ConfigMap vault/staff is
      in another namespace; create a ReferenceGrant there, from kind Gateway in namespace
      shop
    - Programmed=False (Invalid) No CA certificate in the Gateway's spec.tls.frontend
      is valid, so every handshake is refused; see ResolvedRefs
    listener lenient:
    - 0 of [HTTPRoute GRPCRoute]
    - Accepted=True
    - Conflicted=False
    - ResolvedRefs=False (InvalidCACertificateRef) ConfigMap shop/absent does not
      exist; create it, or correct the reference
    listener open:
    - 0 of [HTTPRoute GRPCRoute]
    - Accepted=True
    - Conflicted=False
    - ResolvedRefs=True
    listener plain:
    - 0 of [HTTPRoute GRPCRoute]
    - Accepted=True
    - Conflicted=False
    - ResolvedRefs=True
    listener strict:
    - 0 of [HTTPRoute GRPCRoute]
    - Accepted=True
    - Conflicted=False
    - ResolvedRefs=True
    sets:
    - "0"
