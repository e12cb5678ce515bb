package peer;

import module java.base;

import com.helger.phase4.CAS4;

enum Kind {
    MESSAGE(Bdew.BASE + "services/MP", "http://docs.oasis-open.org/ebxml-msg/as4/200902/action"),
    TEST(CAS4.DEFAULT_SERVICE_URL, CAS4.DEFAULT_ACTION_URL),
    REQUEST_SWITCH(Bdew.BASE + "services/pathSwitch", Bdew.BASE + "actions/requestSwitch"),
    CONFIRM_SWITCH(Bdew.BASE + "services/pathSwitch", Bdew.BASE + "actions/confirmSwitch");

    final String service;
    final String action;

    Kind(String service, String action) {
        this.service = service;
        this.action = action;
    }

    static Kind named(String name) {
        return valueOf(name.toUpperCase(Locale.ROOT).replace('-', '_'));
    }

    boolean allowsParts(int count) {
        return switch (this) {
            case MESSAGE -> count == 1;
            case TEST -> count <= 1;
            case REQUEST_SWITCH, CONFIRM_SWITCH -> count == 0;
        };
    }
}
