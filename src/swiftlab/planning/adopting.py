"""Makes an operator's configuration fit to run in the lab, and lists each change. Pure.

What a request costs the proxy is kept wherever that can be done. The list quotes no value of the operator's,
since a report is shared. The proxy's network has no way out either, so a setting that is missed here fails
and does no harm.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from swiftlab.model.errors import BadInput, closest
from swiftlab.model.plan import Sections, merge
from swiftlab.model.policies import TRUE
from swiftlab.swift import filters, paste_config
from swiftlab.swift.filters import APP
from swiftlab.text.secret_names import fetched_as_secrets, is_secret

KEYSTONE = re.compile(r"keystonemiddleware|keystoneclient|keystoneauth|s3_?token|swauth")
METERING = re.compile("ceilometer")
OWN_KEYSTONE = "filter:authtoken", "filter:keystoneauth"
WITHOUT_KEYSTONE = (
    "The lab's tempauth checks tokens in place of your auth service. Keystone's filters cost more, so with "
    "them a core serves fewer requests than is measured here."
)
NO_SECRET = "the lab needs no secret of yours"
SMALL_POOL = (
    "The file gives no memcache_max_connections, so the pool has Swift's default of 2. If yours is in "
    "memcache.conf, add it to the cache's section."
)
NO_LIMIT = "1000000"
LOOPBACK = "127.0.0.1"


class Rule(NamedTuple):
    """Settings to remove or to replace, in the sections of some filters and in [DEFAULT]."""

    keys: str
    why: str
    value: str | None = None
    of: str = "*"


RULES = (
    Rule("bind_ip bind_port user", "the proxy runs in the lab's container", of="proxy"),
    Rule("swift_dir", "the proxy has the lab's rings"),
    Rule("write_affinity", "the lab's rings have one region", "r1"),
    Rule("workers", "the proxy has a worker for each of its cores", of="proxy"),
    Rule("nice_priority ionice_*", "the container may not change its priority"),
    Rule("cert_file key_file", "the load comes without TLS, whose cost is not measured", of="proxy"),
    Rule("require_proxy_protocol", "no load balancer stands before the proxy"),
    Rule("log_address *log_udp_* log_custom_handlers access_log_route", "the log stays in the container"),
    Rule("*log_statsd_host", "metrics are still sent, but go nowhere", LOOPBACK),
    Rule("memcache_servers memcached_servers", "the lab has its own memcached"),
    Rule("tls_*", "the lab's memcached has no TLS", of="memcache"),
    Rule("nameservers", "the proxy can reach no name server", of="cname_lookup"),
    Rule("user_* user64_* fernet_key_*", "the lab has its own users and keys", of="tempauth"),
    Rule(
        "auth_prefix reseller_prefix storage_url_scheme *require_group token_life",
        "the lab logs in itself",
        of="tempauth",
    ),
    Rule(
        "encryption_root_secret* keymaster_config_path active_root_secret_id",
        "the lab has its own key",
        of="keymaster",
    ),
    Rule("account_ratelimit container_*ratelimit_*", "all the load is one account's", NO_LIMIT, "ratelimit"),
    Rule("max_containers_per_account", "all the load is one account's", of="proxy"),
    Rule("read_only", "the lab has to store objects", "false", "read_only"),
)
# The lab's own values of these cost a request nothing. swift-conf/proxy-server.conf gives the reasons.
PATIENCE = {
    "proxy": (APP, ("conn_timeout", "node_timeout", "post_quorum_timeout")),
    "memcache": ("filter:cache", ("connect_timeout", "pool_timeout", "io_timeout")),
}
IN_THE_CONTAINER = {
    "bind_port": "8080",
    "user": "swift",
    "log_udp_host": LOOPBACK,
    "log_custom_handlers": "swiftlab_quiet.keep_access_lines_off_the_console",
}


@dataclass(frozen=True)
class Means:
    """What a variant has to run a configuration with."""

    # Its release, or None for a checkout.
    swift: str | None
    # Whether packages or a folder of its own may supply a filter.
    brings_code: bool
    # The sections of the lab's own Keystone, if it logs in with that.
    keystone: Sections | None
    # The filters that it adds to the pipeline, whose sections may be in the file.
    added: Sequence[str] = ()


class Adopted(NamedTuple):
    conf: Sections
    changes: tuple[str, ...] = ()
    # Of the changes that bend a result.
    caveats: tuple[str, ...] = ()


def _plain(key: str) -> str:
    return key.rpartition(" ")[2]


class _Adoption:
    def __init__(self, conf: Sections, where: str) -> None:
        self.conf, self.where, self.changes = merge(conf), where, list[str]()
        self.caveats: list[str] = []
        self.names = self.conf["pipeline:main"]["pipeline"].split()[:-1]

    def section(self, name: str) -> dict[str, str]:
        return self.conf.setdefault(f"filter:{name}", {})

    def runs(self, name: str) -> str | None:
        return filters.entry_point(self.section(name))

    def define(self) -> None:
        """Gives each name of the pipeline a section that says what it runs."""
        self.conf.setdefault(APP, {}).setdefault("use", "egg:swift#proxy")
        for at, name in enumerate(self.names):
            if ":" in name:
                self.names[at] = re.sub(r"\W", "_", name)
                self.section(self.names[at])["use"] = name
            elif not filters.factory(self.section(name)) and (usual := filters.usual_entry_point(name)):
                self.section(name)["use"] = f"egg:swift#{usual}"
                self.changes.append(f"[filter:{name}] was missing, and is Swift's own filter of that name.")

    def _take_out(self, pattern: re.Pattern[str]) -> tuple[int | None, str]:
        """Removes such filters from the pipeline. Returns where the last one was, and their names."""
        found = [name for name in self.names if pattern.search(filters.factory(self.section(name)))]
        place = self.names.index(found[-1]) - len(found) + 1 if found else None
        self.names = [name for name in self.names if name not in found]
        return place, ", ".join(found)

    def _add(self, place: int, name: str, values: Mapping[str, str]) -> None:
        self.conf[f"filter:{name}"] = dict(values)
        self.names.insert(place, name)

    def replace_services(self, keystone: Sections | None) -> None:
        if metering := self._take_out(METERING)[1]:
            self.changes.append(f"{metering} is left out, as it sends to a message bus.")
            self.caveats.append(f"The cost of {metering} is not measured.")
        place, auth = self._take_out(KEYSTONE)
        if place is None:
            place = len(self.names) - (bool(self.names) and self.runs(self.names[-1]) == "proxy_logging")
        if keystone:
            for section in reversed(OWN_KEYSTONE):
                self._add(place, section.removeprefix("filter:"), keystone[section])
            self.changes.append(
                f"The lab's own Keystone checks tokens{f', in place of {auth}' * bool(auth)}."
            )
        else:
            if "tempauth" not in map(self.runs, self.names):
                self._add(place, "tempauth", {"use": "egg:swift#tempauth"})
                self.changes += [] if auth else ["tempauth is added, since the load has to log in."]
            self.changes += [f"{auth}: replaced by tempauth."] * bool(auth)
            self.caveats += [WITHOUT_KEYSTONE] * bool(auth)
        if "memcache" not in map(self.runs, self.names):
            self._add(0, "cache", {"use": "egg:swift#memcache"})
            self.changes.append("cache is added, since tokens are kept in memcached.")
        for name in (name for name in self.names if self.runs(name) in ("kms_keymaster", "kmip_keymaster")):
            self.conf[f"filter:{name}"] = {"use": "egg:swift#keymaster"}
            self.changes.append(f"{name} is Swift's plain keymaster, with a key of the lab's.")

    def require_filters(self, means: Means) -> None:
        missing, release = [], filters.release(means.swift)
        for name in dict.fromkeys(self.names):
            own, factory = self.runs(name), filters.factory(self.section(name))
            if own and release and release < filters.SINCE.get(own, release):
                raise BadInput(
                    f"{self.where}: the pipeline has '{name}', which Swift {means.swift} lacks.",
                    'Use a later Swift, as extends = "cpython311" has.',
                )
            if not factory or (own and own not in filters.SETTINGS and release and release <= filters.NEWEST):
                close = closest(own or name, filters.SETTINGS)
                raise BadInput(
                    f"{self.where}: the pipeline has '{name}', which is no filter that the lab knows.",
                    f"Give [filter:{name}] a line such as: use = egg:swift#{close or 'healthcheck'}",
                )
            is_supplied = own or means.brings_code or (means.keystone and f"filter:{name}" in OWN_KEYSTONE)
            missing += [] if is_supplied or "swiftlab-tuning" in factory else [f"'{name}' ({factory})"]
        if missing:
            raise BadInput(
                f"{self.where}: the pipeline has {', '.join(missing)}, which the lab's Swift lacks.",
                "Give the variant its `packages` or a `middleware_folder`, or take it out of the pipeline.",
            )

    def drop_unused(self, added: Sequence[str]) -> None:
        self.conf["pipeline:main"] = {"pipeline": " ".join([*self.names, "proxy-server"])}
        used = {
            "DEFAULT",
            "pipeline:main",
            APP,
            *filters.pipeline(self.conf),
            *(f"filter:{name}" for name in added),
        }
        self.conf = {
            section: own
            for section, own in self.conf.items()
            if section in used or paste_config.POLICY_SECTION.fullmatch(section)
        }

    def _edit(self, section: str, keys: list[str], value: str | None, why: str) -> None:
        for key in keys:
            del self.conf[section][key]
            if value:
                self.conf[section][key.replace("get ", "", 1) if key.startswith("get ") else key] = value
        # A user's name is part of the key.
        names = ", ".join(dict.fromkeys(re.sub(r"^(user(64)?_).*", r"\1*", _plain(key)) for key in keys))
        self.changes += [
            f"[{section}] {names}: {f'set to {value}' if value else 'removed'}, as {why}."
        ] * bool(keys)

    def apply(self, rule: Rule) -> None:
        for section, own in self.conf.items():
            if rule.of in ("*", filters.entry_point(own)) or section == "DEFAULT":
                keys = [key for key in own if any(fnmatchcase(_plain(key), p) for p in rule.keys.split())]
                # A limit of 0 is none, and an empty host turns metrics off.
                keys = [
                    key for key in keys if not rule.value or own[key].lower() not in ("", "0", "0.0", "false")
                ]
                self._edit(section, keys, rule.value, rule.why)

    def drop_secrets(self, original: Sections) -> None:
        """Others' filters may need theirs, which are then hidden as any variant's are."""
        # [DEFAULT] may hold one under any name, for a section that has been dropped.
        values = {
            v for section, own in original.items() for k, v in own.items() if is_secret(f"{section}.{k}")
        }
        fetched = fetched_as_secrets(original)
        others = [
            own for section, own in self.conf.items() if filters.factory(own) and not filters.entry_point(own)
        ]
        needed = {value for own in others for key, value in own.items() if key.startswith("get ")}
        for section, own in self.conf.items():
            if section == "DEFAULT":
                keys = [k for k, v in own.items() if v in values or f"DEFAULT.{k}" in fetched]
                self._edit(section, [key for key in keys if key not in needed], None, NO_SECRET)
            elif filters.entry_point(own):
                keys = [key for key in own if is_secret(f"{section}.{_plain(key)}")]
                self._edit(section, keys, None, NO_SECRET)

    def _force(self, section: str, key: str, value: str) -> None:
        own = {k: v for k, v in self.conf[section].items() if _plain(k) != key}
        self.conf[section] = own | {f"set {key}" if key in self.conf["DEFAULT"] else key: value}

    def add_needs(self, lab: Sections) -> None:
        self.conf["DEFAULT"] = self.conf.get("DEFAULT", {}) | IN_THE_CONTAINER
        self.changes.append(f"[DEFAULT] {', '.join(IN_THE_CONTAINER)}: set to the lab's own values.")
        pools = (
            paste_config.effective(self.conf, own, key)
            for own in filters.running(self.conf, "memcache")
            for key in ("memcache_max_connections", "max_connections")
        )
        self.caveats += [] if any(pools) else [SMALL_POOL]
        for section, own in list(self.conf.items()):
            labs, keys = PATIENCE.get(filters.entry_point(own) or "", ("", ()))
            for key in (key for key in keys if key in lab.get(labs, ())):
                self._force(section, key, lab[labs][key])
            why = "lengthened, since a cold or overloaded proxy would take healthy servers for failed"
            self.changes += [f"[{section}] {', '.join(keys)}: {why}."] * bool(keys)
        if (self.conf[APP] | self.conf["DEFAULT"]).get("account_autocreate", "").lower() not in TRUE:
            self._force(APP, "account_autocreate", "true")
            self.changes.append(f"[{APP}] account_autocreate: set to true, as the lab's account is new.")


def adopt(conf: Sections, lab: Sections, means: Means, where: str) -> Adopted:
    """The configuration to run. A proxy gets the lab's servers and secrets as it starts."""
    adoption = _Adoption(conf, where)
    adoption.define()
    adoption.replace_services(means.keystone)
    adoption.require_filters(means)
    adoption.drop_unused(means.added)
    for rule in RULES:
        adoption.apply(rule)
    adoption.drop_secrets(conf)
    adoption.add_needs(lab)
    return Adopted(adoption.conf, tuple(adoption.changes), tuple(adoption.caveats))


def adopt_policies(conf: Sections) -> Adopted:
    """The same for swift.conf."""
    conf, changes, caveats = merge(conf), [], []
    for section, own in conf.items():
        if own.get("policy_type") == "erasure_coding" and own.get("ec_type") != "liberasurecode_rs_vand":
            own["ec_type"] = "liberasurecode_rs_vand"
            changes.append(f"[{section}] ec_type: set to {own['ec_type']}, the only one that the lab has.")
            caveats.append(
                f"The policy '{own['name']}' has another erasure code than yours, which may be slower."
            )
        # Swift makes no container in a deprecated policy.
        if own.pop("deprecated", "").lower() in TRUE:
            changes.append(f"[{section}] deprecated: removed, as the lab has to make containers.")
        if own.pop("diskfile_module", None):
            changes.append(f"[{section}] diskfile_module: removed, as the lab has its own storage.")
    return Adopted(conf, tuple(changes), tuple(caveats))
