// One 802.11 ad hoc network in ns-3, as hoplab's air is meant to behave. Prints Mbit/s of payload.
// Usage: ns3 802.11b|802.11g star|room|hidden SIZE RTS udp|tcp PAYLOAD RUN WARM_UP SECONDS
#include <ns3/bulk-send-helper.h>
#include <ns3/core-module.h>
#include <ns3/internet-module.h>
#include <ns3/mobility-helper.h>
#include <ns3/neighbor-cache-helper.h>
#include <ns3/packet-sink-helper.h>
#include <ns3/packet-sink.h>
#include <ns3/propagation-module.h>
#include <ns3/traffic-control-helper.h>
#include <ns3/wifi-module.h>

#include <iostream>

using namespace ns3;

namespace {

constexpr uint16_t kPort = 5001;
constexpr uint32_t kBacklog = 30;

struct Case {
    std::string standard, layout;
    uint32_t size;
    bool rts;
    std::string traffic;
    uint32_t payload;
};

Ptr<WifiNetDevice> Radio(Ptr<Node> node) { return DynamicCast<WifiNetDevice>(node->GetDevice(0)); }

// Nodes of a hidden chain stand a metre apart and reach one metre. Other layouts stand on one spot.
// Within reach there is no path loss, so all links are equally strong.
Ptr<YansWifiChannel> Place(const Case& c, NodeContainer& nodes) {
    MobilityHelper().Install(nodes);
    for (uint32_t i = 0; c.layout == "hidden" && i < nodes.GetN(); ++i) {
        nodes.Get(i)->GetObject<MobilityModel>()->SetPosition(Vector(i, 0, 0));
    }
    YansWifiChannelHelper channel;
    channel.SetPropagationDelay("ns3::ConstantSpeedPropagationDelayModel");
    channel.AddPropagationLoss("ns3::RangePropagationLossModel", "MaxRange", DoubleValue(1.5));
    return channel.Create();
}

NetDeviceContainer InstallRadios(const Case& c, NodeContainer& nodes) {
    const bool ofdm = c.standard == "802.11g";
    const WifiMode data(ofdm ? "ErpOfdmRate54Mbps" : "DsssRate11Mbps");
    const WifiMode control(ofdm ? "ErpOfdmRate24Mbps" : "DsssRate2Mbps");
    Config::SetDefault("ns3::ConstantRateWifiManager::DataMode", WifiModeValue(data));
    Config::SetDefault("ns3::ConstantRateWifiManager::ControlMode", WifiModeValue(control));
    Config::SetDefault("ns3::WifiRemoteStationManager::RtsCtsThreshold", UintegerValue(c.rts ? 0 : 65535));
    Config::SetDefault("ns3::WifiMacQueue::MaxSize", QueueSizeValue(QueueSize("100p")));
    Config::SetDefault("ns3::WifiMacQueue::MaxDelay", TimeValue(Hours(1)));

    YansWifiPhyHelper phy;
    phy.SetChannel(Place(c, nodes));
    WifiHelper wifi;
    wifi.SetStandard(ofdm ? WIFI_STANDARD_80211g : WIFI_STANDARD_80211b);
    wifi.SetRemoteStationManager("ns3::ConstantRateWifiManager");
    NetDeviceContainer devices = wifi.Install(phy, WifiMacHelper(), nodes);

    for (auto node = nodes.Begin(); node != nodes.End(); ++node) {
        if (ofdm) {
            // Without an access point, nothing tells a station to use the short slot.
            Radio(*node)->GetPhy()->SetSlot(MicroSeconds(9));
        }
        // A peer that it meets by itself would make all mandatory rates basic ones.
        auto rates = Radio(*node)->GetRemoteStationManager();
        rates->AddBasicMode(control);
        for (auto other = nodes.Begin(); other != nodes.End(); ++other) {
            if (other != node) {
                const Mac48Address peer = Radio(*other)->GetMac()->GetAddress();
                rates->AddSupportedMode(peer, data);
                rates->RecordDisassociated(peer);
            }
        }
    }
    return devices;
}

// Gives the last node's address. All traffic goes there.
Ipv4Address InstallInternet(const Case& c, NodeContainer& nodes, NetDeviceContainer& devices) {
    InternetStackHelper().Install(nodes);
    Ipv4InterfaceContainer ips = Ipv4AddressHelper("198.18.0.0", "255.255.0.0").Assign(devices);
    // The radio's queue is the only one, and no time goes to ARP.
    TrafficControlHelper().Uninstall(devices);
    NeighborCacheHelper().PopulateNeighborCache(ips);
    const uint32_t last = c.size;
    auto route = [&](uint32_t at, uint32_t to, uint32_t via) {
        auto table = Ipv4StaticRoutingHelper().GetStaticRouting(ips.Get(at).first);
        table->AddHostRouteTo(ips.GetAddress(to), ips.GetAddress(via), ips.Get(at).second);
    };
    for (uint32_t hop = 0; c.layout != "star" && hop < last; ++hop) {
        route(hop, last, hop + 1);
        route(hop + 1, 0, hop);
    }
    return ips.GetAddress(last);
}

void Saturate(Ptr<Socket> socket, uint32_t payload) {
    auto queue = Radio(socket->GetNode())->GetMac()->GetTxop()->GetWifiMacQueue();
    for (uint32_t waiting = queue->GetNPackets(); waiting < kBacklog; ++waiting) {
        socket->Send(Create<Packet>(payload));
    }
    Simulator::Schedule(MilliSeconds(4), &Saturate, socket, payload);
}

Ptr<PacketSink> InstallTraffic(const Case& c, NodeContainer& nodes, Ipv4Address target) {
    const InetSocketAddress sink(target, kPort);
    const std::string sockets = c.traffic == "tcp" ? "ns3::TcpSocketFactory" : "ns3::UdpSocketFactory";
    if (c.traffic == "tcp") {
        BulkSendHelper sender(sockets, sink);
        // Smaller writes would leave as smaller segments.
        sender.SetAttribute("SendSize", UintegerValue(c.payload));
        sender.Install(nodes.Get(0)).Start(MilliSeconds(10));
    }
    for (uint32_t i = 0; c.traffic == "udp" && i < (c.layout == "star" ? c.size : 1); ++i) {
        auto socket = Socket::CreateSocket(nodes.Get(i), TypeId::LookupByName(sockets));
        socket->Connect(sink);
        Simulator::ScheduleWithContext(i, MicroSeconds(10000 + 101 * i), &Saturate, socket, c.payload);
    }
    return DynamicCast<PacketSink>(PacketSinkHelper(sockets, sink).Install(nodes.Get(c.size)).Get(0));
}

}  // namespace

int main(int count, char** words) {
    if (count != 10) {
        std::cerr << "expected nine arguments; the source's first lines name them\n";
        return 2;
    }
    auto number = [&](int place) { return static_cast<uint32_t>(std::stoul(words[place])); };
    const Case c{words[1], words[2], number(3), number(4) != 0, words[5], number(6)};
    const double warmUp = std::stod(words[8]), seconds = std::stod(words[9]);
    RngSeedManager::SetRun(number(7));
    // As near to Linux as ns-3's TCP comes.
    Config::SetDefault("ns3::TcpL4Protocol::SocketType", TypeIdValue(TcpCubic::GetTypeId()));
    Config::SetDefault("ns3::TcpSocket::SegmentSize", UintegerValue(c.payload));
    Config::SetDefault("ns3::TcpSocketBase::MinRto", TimeValue(MilliSeconds(200)));

    NodeContainer nodes(c.size + 1);
    NetDeviceContainer devices = InstallRadios(c, nodes);
    Ptr<PacketSink> sink = InstallTraffic(c, nodes, InstallInternet(c, nodes, devices));

    auto bytesAfter = [&](double time) {
        Simulator::Stop(Seconds(time));
        Simulator::Run();
        return sink->GetTotalRx();
    };
    const uint64_t early = bytesAfter(warmUp);
    std::cout << (bytesAfter(seconds) - early) * 8e-6 / seconds << std::endl;
    Simulator::Destroy();
}
