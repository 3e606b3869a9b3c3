"""The speed workloads on ns-3's ad hoc 802.11b at 1 Mbit/s. The nodes are C++, so that Python costs ns-3 nothing."""

import json
import os
import sys
import time

from ns import ns

ns.cppyy.cppdef(r"""
using namespace ns3;
struct Gossiper {
    Ptr<NetDevice> device;
    std::vector<Address> near;
    Ptr<UniformRandomVariable> random = CreateObject<UniformRandomVariable>();
    bool pull;
    double loss, period;
    long frames = 0;
    void say(Address to, uint16_t kind) { frames++; device->Send(Create<Packet>(24), to, kind); }
    void tick() {
        if (pull) say(near[random->GetInteger(0, near.size() - 1)], 1); else say(device->GetBroadcast(), 2);
        Simulator::Schedule(Seconds(period), &Gossiper::tick, this);
    }
    bool hear(Ptr<NetDevice>, Ptr<const Packet>, uint16_t kind, const Address& from) {
        if (kind == 1 && random->GetValue() >= loss) say(from, 2);
        return true;
    }
};
std::vector<Gossiper> gossipers;

void set_up(std::vector<double> x, std::vector<double> y, double range, bool pull, double loss, double period) {
    NodeContainer nodes(x.size());
    YansWifiChannelHelper channel;
    channel.SetPropagationDelay("ns3::ConstantSpeedPropagationDelayModel");
    channel.AddPropagationLoss("ns3::RangePropagationLossModel", "MaxRange", DoubleValue(range));
    YansWifiPhyHelper phy;
    phy.SetChannel(channel.Create());
    WifiHelper wifi;
    wifi.SetStandard(WIFI_STANDARD_80211b);
    StringValue rate("DsssRate1Mbps");
    wifi.SetRemoteStationManager("ns3::ConstantRateWifiManager", "DataMode", rate, "ControlMode", rate);
    WifiMacHelper mac;
    mac.SetType("ns3::AdhocWifiMac");
    NetDeviceContainer devices = wifi.Install(phy, mac, nodes);
    MobilityHelper().Install(nodes);
    gossipers.resize(x.size());
    for (size_t i = 0; i < x.size(); i++) {
        Gossiper& node = gossipers[i];
        nodes.Get(i)->GetObject<MobilityModel>()->SetPosition(Vector(x[i], y[i], 0));
        node.device = devices.Get(i);
        node.pull = pull, node.loss = loss, node.period = period;
        for (size_t j = 0; j < x.size(); j++)
            if (j != i && std::hypot(x[i] - x[j], y[i] - y[j]) <= range)
                node.near.push_back(devices.Get(j)->GetAddress());
        node.device->SetReceiveCallback(MakeCallback(&Gossiper::hear, &node));
        Simulator::Schedule(Seconds(period * node.random->GetValue()), &Gossiper::tick, &node);
    }
}

long run(double duration) {
    Simulator::Stop(Seconds(duration));
    Simulator::Run();
    long frames = 0;
    for (auto& node : gossipers) frames += node.frames;
    return frames;
}
""")

workload = json.load(sys.stdin)
x, y = (list(axis) for axis in zip(*workload["places"], strict=True))
ns.cppyy.gbl.set_up(x, y, workload["range"], workload["pull"], workload["loss"], workload["period_s"])
warm_frames = ns.cppyy.gbl.run(0.0)  # Compiles the loop before the clock starts.
start = time.process_time()
frames = ns.cppyy.gbl.run(workload["duration_s"] / (10 if workload["pull"] else 4)) - warm_frames
print(json.dumps({"frames": frames, "cpu_s": time.process_time() - start}), flush=True)
os._exit(0)  # ns-3's static destructors crash under cppyy.
